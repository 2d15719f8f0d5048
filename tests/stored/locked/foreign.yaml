episodes: 3000
env: Blackjack-v1
targets: {timid: {type: categorical, probs: [0.75, 0.25]}}
truth: {episodes: 1000}
