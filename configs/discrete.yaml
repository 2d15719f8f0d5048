# BasicEnv with ten discrete actions, logged by an epsilon-greedy expert.
episodes: 10000
env:
  id: BasicEnv
  state_dim: 10
  action_type: discrete
  n_actions: 10
  action_dim: 5
  reward_std: 0.3
  obs_std: 0.3
behavior: {type: epsilon_greedy, epsilon: 0.3, base: expert}
