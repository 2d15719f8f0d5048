# A plain Gymnasium env. Keys beside the id are its keyword arguments.
episodes: 2000
env: {id: Blackjack-v1, natural: true}
behavior: uniform
