episodes: 600
max_steps: 25
env: {class: tasks.py:Drunk}
behavior: {type: truncated_gaussian, sigma: 0.5, base: {type: linear, seed: 1}}
