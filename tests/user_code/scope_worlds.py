"""Classes as a scope-rl user writes them."""

from dataclasses import dataclass

import numpy as np
from basicgym import BaseRewardFunction, BaseStateTransitionFunction
from sklearn.utils import check_random_state


@dataclass
class Shaky(BaseStateTransitionFunction):
    state_dim: int
    action_dim: int
    random_state: int | None = None

    def __post_init__(self):
        self.random_ = check_random_state(self.random_state)
        self.mix = self.random_.normal(size=(self.state_dim, self.action_dim))

    def step(self, state, action):
        return self.mix @ action + self.random_.normal(size=self.state_dim)


@dataclass
class Dot(BaseRewardFunction):
    state_dim: int
    action_dim: int
    reward_type: str = "continuous"
    reward_std: float = 0.0
    random_state: int | None = None

    def __post_init__(self):
        self.random_ = check_random_state(self.random_state)
        self.slope = self.random_.normal(size=self.state_dim)

    def mean_reward_function(self, state, action):
        return float(np.dot(self.slope, state))


@dataclass
class Skewed(Dot):
    def sample_reward(self, state, action):
        return self.mean_reward_function(state, action) + self.random_.exponential()
