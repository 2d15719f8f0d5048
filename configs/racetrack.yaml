# Racetrack, with exact true values. The track is bend, hairpin or a file of yours.
episodes: 1000
env: {id: Racetrack-v0, track: bend, slip: 0.2}
behavior: {type: epsilon_greedy, epsilon: 0.3, base: expert}
gamma: 0.99
targets:
  careful: {type: epsilon_greedy, epsilon: 0.1, base: expert}
