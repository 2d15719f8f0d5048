env: CartPole-v1
episodes: 500
behavior: {type: epsilon_greedy, epsilon: 0.3, base: &model {type: d3rlpy, path: relu.d3}}
targets:
  soft: {type: softmax, tau: 0.1, base: *model}
truth: {episodes: 300}
