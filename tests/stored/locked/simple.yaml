episodes: 700
env: {class: tasks.py:Stock}
targets: {eager: {type: epsilon_greedy, epsilon: 0.5, base: {type: linear, seed: 2}}}
truth: {episodes: 1000}
record: [info]
