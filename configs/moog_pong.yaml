# MOOG's pong, with images. Needs the moog extra.
episodes: 4
env: {id: moog, game: pong}
behavior: uniform
max_steps: 100
