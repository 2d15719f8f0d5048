# Graph-POMDP from the COBS benchmark: states that look alike, with exact true values.
episodes: 1024
env: {id: Graph-v0, horizon: 16, groups: 6, slip: 0.25}
behavior: {type: categorical, probs: [0.6, 0.4]}
gamma: 0.98
targets:
  eager: {type: categorical, probs: [0.8, 0.2]}
