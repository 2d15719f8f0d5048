"""Code whose annotations name types that only a type checker imports."""

from typing import TYPE_CHECKING

import gymnasium
from careless import Gym

if TYPE_CHECKING:
    from collections.abc import Callable
    from decimal import Decimal


class Env(Gym):
    prize: float

    def __init__(self, prize: Decimal | float = 1.0):
        self.prize = prize

    def reset(self, seed: int | None = None, options: Decimal | None = None):
        return super().reset(seed=seed)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, self.prize, *rest


def paying(env: gymnasium.Env, func: Callable[[float], float]):
    return gymnasium.wrappers.TransformReward(env, func)


def double(reward):
    return 2 * reward
