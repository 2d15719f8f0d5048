# Oberst and Sontag's sepsis patients, treated by their near-optimal physician; exact true values.
episodes: 10000
env: Sepsis-v0
behavior: {type: epsilon_greedy, epsilon: 0.05714285714285714, base: expert}
targets:
  best: {type: greedy, base: expert}
  careless: {type: epsilon_greedy, epsilon: 0.2, base: expert}
