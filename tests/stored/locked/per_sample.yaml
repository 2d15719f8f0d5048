episodes: 300
env: {id: BasicEnv, reward_std: 0.3, StateTransitionFunction: tasks.py:Gust, RewardFunction: tasks.py:Gap}
truth: {episodes: 500}
