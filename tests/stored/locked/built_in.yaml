episodes: 500
gamma: 0.9
env: {id: BasicEnv, reward_std: 0.3}
behavior: {type: gaussian, sigma: 0.5}
targets: {narrow: {type: truncated_gaussian, sigma: 0.3}, plain: greedy}
