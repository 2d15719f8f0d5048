# BasicEnv with your own transition and reward classes, from my_world.py.
episodes: 10000
env:
  id: BasicEnv
  state_dim: 5
  action_dim: 3
  reward_std: 0.1
  StateTransitionFunction: my_world.py:MyTransition
  RewardFunction: {class: my_world.py:MyReward, args: {scale: 2}}
behavior: {type: truncated_gaussian, sigma: 0.5, base: {type: linear, seed: 1}}
