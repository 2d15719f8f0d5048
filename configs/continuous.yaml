# BasicEnv with continuous actions, logged by a noisy expert.
episodes: 10000
env:
  id: BasicEnv
  state_dim: 10
  action_type: continuous
  action_dim: 5
  reward_type: continuous
  reward_std: 0.3
  obs_std: 0.3
  step_per_episode: 10
  random_state: 12345
behavior: {type: truncated_gaussian, sigma: 0.5, base: expert}
