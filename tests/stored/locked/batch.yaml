episodes: 2500
env: {id: BasicEnv-discrete-v0, StateTransitionFunction: tasks.py:BatchGust}
behavior: {type: epsilon_greedy, epsilon: 0.3}
truth: {episodes: 5000}
