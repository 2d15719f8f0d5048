"""Base classes for custom BasicEnv transitions and rewards, for users without scope-rl."""

import functools

import numpy as np

from basicgym_cli.numerics.arrays import Array


class _WorldFunction:
    random_state: int | None = None

    def __init__(self, state_dim: int, action_dim: int, random_state: int | None = None) -> None:
        self.state_dim, self.action_dim, self.random_state = state_dim, action_dim, random_state

    @functools.cached_property
    def random_(self) -> np.random.RandomState:
        """Seeded by `random_state` while the class is built, and with fresh noise at each step."""
        return np.random.RandomState(self.random_state)


class BaseStateTransitionFunction(_WorldFunction):
    """Your own dynamics for BasicEnv.

    Write `step`, or the faster `step_batch(states, actions)` on arrays shaped (n, dim).
    """

    def step(self, state: Array, action: Array) -> Array:
        """The next state, shaped like `state`."""
        raise NotImplementedError("write step or step_batch")


class BaseRewardFunction(_WorldFunction):
    """Your own reward for BasicEnv.

    Write `mean_reward_function`, or the faster `mean_reward_batch(states, actions)`.
    """

    reward_type: str
    reward_std: float

    def __init__(
        self,
        state_dim: int,
        action_dim: int,
        reward_type: str = "continuous",
        reward_std: float = 0.0,
        random_state: int | None = None,
    ) -> None:
        super().__init__(state_dim, action_dim, random_state)
        self.reward_type, self.reward_std = reward_type, reward_std

    def mean_reward_function(self, state: Array, action: Array) -> float:
        """The expected reward; within [0, 1] if rewards are binary."""
        raise NotImplementedError("write mean_reward_function or mean_reward_batch")

    def sample_reward(self, state: Array, action: Array) -> float:
        """Override this for noise that is neither normal nor Bernoulli."""
        mean = self.mean_reward_function(state, action)
        if self.reward_type == "binary":
            return float(self.random_.random_sample() < mean)
        return float(self.random_.normal(mean, self.reward_std))
