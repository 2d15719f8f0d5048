# Gridworld from the COBS benchmark, with exact true values.
episodes: 1024
env: {id: Gridworld-v0, slip: 0.2}
behavior: {type: epsilon_greedy, epsilon: 0.6, base: expert}
gamma: 0.98
targets:
  careful: {type: epsilon_greedy, epsilon: 0.1, base: expert}
