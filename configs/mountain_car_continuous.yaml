# MountainCarContinuous, logged by a noisy controller.
episodes: 1000
env: MountainCarContinuous-v0
behavior: {type: truncated_gaussian, sigma: 0.5, base: expert}
