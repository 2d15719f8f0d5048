# BasicEnv with click-like rewards, and a target policy to evaluate.
episodes: 10000
env:
  id: BasicEnv
  action_type: discrete
  reward_type: binary
behavior: {type: softmax, tau: 0.2, base: expert}
targets:
  sharper: {type: softmax, tau: 0.1, base: expert}
record: [expected_reward]
