episodes: 1500
max_steps: 60
env: CartPole-v1
behavior: {type: python, class: tasks.py:lean}
targets: {tilt: {type: epsilon_greedy, epsilon: 0.5, base: {type: python, class: tasks.py:tilt}}}
truth: {episodes: 2000}
