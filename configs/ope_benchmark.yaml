# An OPE benchmark: three behaviours, four targets and ten seeds. Follow with `basicgym evaluate`.
episodes: 2000
gamma: 0.95
env: {id: BasicEnv-discrete-v0, n_actions: 4, step_per_episode: 5, reward_std: 0.3}
behavior: {type: epsilon_greedy, epsilon: 0.5, base: expert}
targets:
  greedy: {type: greedy, base: expert}
  careful: {type: epsilon_greedy, epsilon: 0.2, base: expert}
  soft: {type: softmax, tau: 0.5, base: expert}
  other: {type: epsilon_greedy, epsilon: 0.5, base: {type: linear, seed: 1}}
sweep:
  behavior.epsilon: [0.3, 0.6, 1.0]
  seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
