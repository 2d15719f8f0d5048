# A Garnet, which is a random table of a chosen size, with exact true values.
episodes: 1000
env: {id: Garnet-v0, n_states: 30, n_actions: 4, branching: 3, random_state: 12345}
behavior: {type: epsilon_greedy, epsilon: 0.5, base: expert}
gamma: 0.95
targets:
  careful: {type: epsilon_greedy, epsilon: 0.3, base: expert}
