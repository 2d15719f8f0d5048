# Pendulum, logged by a noisy swing-up controller. Pendulum-v0 works too.
episodes: 1000
env: Pendulum-v1
behavior: {type: truncated_gaussian, sigma: 0.5, base: expert}
