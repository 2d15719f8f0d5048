env: Acrobot-v1
episodes: 100
max_steps: 30
behavior: {type: softmax, tau: 0.5, base: {type: d3rlpy, path: norms.d3}}
