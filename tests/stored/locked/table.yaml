episodes: 500
env: {id: Graph-v0, slip: 0.25}
targets: {soft: {type: softmax, tau: 1}}
