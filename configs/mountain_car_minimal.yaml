# MinimalRLCore.jl's mountain car, with observations in [0, 1].
episodes: 1000
env: {id: MountainCar-minimal-v0, normalized: true}
behavior: {type: epsilon_greedy, epsilon: 0.3, base: expert}
