# Graph-MC from the COBS benchmark: a long horizon, with exact true values.
episodes: 1024
env: Graph-MC-v0
behavior: {type: categorical, probs: [0.4, 0.6]}
gamma: 0.99
targets:
  eager: {type: categorical, probs: [0.2, 0.8]}
