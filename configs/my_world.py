"""A custom BasicEnv world. The batch methods are optional, and much faster."""

from dataclasses import dataclass

import numpy as np

from basicgym_cli import BaseRewardFunction, BaseStateTransitionFunction


@dataclass
class MyTransition(BaseStateTransitionFunction):
    """The state fades, and the action pushes it."""

    state_dim: int
    action_dim: int
    random_state: int | None = None

    def __post_init__(self):
        self.push = self.random_.normal(size=(self.action_dim, self.state_dim))

    def step(self, state, action):
        return np.tanh(0.9 * state + 0.3 * action @ self.push)

    def step_batch(self, states, actions):
        return self.step(states, actions)


@dataclass
class MyReward(BaseRewardFunction):
    """Pays for staying near a goal, with small actions."""

    state_dim: int
    action_dim: int
    reward_type: str = "continuous"
    reward_std: float = 0.0
    random_state: int | None = None
    scale: float = 1.0

    def __post_init__(self):
        self.goal = self.random_.uniform(-0.5, 0.5, self.state_dim)

    def mean_reward_function(self, state, action):
        miss = state - self.goal
        return -self.scale * (miss @ miss) - 0.1 * (action @ action)

    def mean_reward_batch(self, states, actions):
        return -self.scale * ((states - self.goal) ** 2).sum(1) - 0.1 * (actions**2).sum(1)
