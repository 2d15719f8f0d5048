# Acrobot, logged by an epsilon-greedy controller.
episodes: 1000
env: Acrobot-v1
behavior: {type: epsilon_greedy, epsilon: 0.3, base: expert}
