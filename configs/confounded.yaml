# Sepsis with diabetes and glucose hidden. Compare evaluate with and without --pscore estimated.
episodes: 50000
max_steps: 5
env: Sepsis-v0
hide: [0, 4]
behavior: {type: epsilon_greedy, epsilon: 0.5, base: expert}
targets:
  careful: {type: epsilon_greedy, epsilon: 0.4, base: expert}
  random: uniform
