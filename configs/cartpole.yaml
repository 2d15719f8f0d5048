# CartPole, logged by an epsilon-greedy controller. CartPole-v0 stops at 200 steps.
episodes: 1000
env: CartPole-v1
behavior: {type: epsilon_greedy, epsilon: 0.3, base: expert}
