# Gymnasium's FrozenLake on the tabular engine, with exact true values.
episodes: 10000
env: {id: FrozenLake-v1, is_slippery: true}
behavior: {type: epsilon_greedy, epsilon: 0.3, base: expert}
targets:
  careful: {type: epsilon_greedy, epsilon: 0.1, base: expert}
