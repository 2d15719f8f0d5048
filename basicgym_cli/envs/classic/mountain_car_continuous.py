"""MountainCarContinuous, as in Gymnasium."""

import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.envs.classic.common import Classic, box
from basicgym_cli.envs.classic.mountain_car import (
    LEFT,
    MAX_SPEED,
    RIGHT,
    MountainCarParams,
    roll,
    stop_at_wall,
)
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import clip
from basicgym_cli.usercode.loader import Loader


class ContinuousCarParams(MountainCarParams):
    """MountainCarContinuous."""

    def rules(self, loader: Loader) -> BatchEnv:
        return ContinuousCar(self)


@kernel
def _advance(
    state: Array, action: Array, reward: Array, terminated: Array, goal_speed: float
) -> None:
    for lane in range(len(reward)):
        throttle = np.float64(action[0, lane])
        push = 0.0015 * clip(throttle, -1.0, 1.0)
        position, speed = roll(state[0, lane], state[1, lane], push, RIGHT)
        speed = stop_at_wall(position, speed)
        arrived = (position >= 0.45) & (speed >= goal_speed)
        # Gymnasium keeps this env's state in float32.
        state[0, lane], state[1, lane] = np.float32(position), np.float32(speed)
        reward[lane] = (100.0 if arrived else 0.0) - 0.1 * throttle * throttle
        terminated[lane] = arrived


@kernel
def _rock_gently(obs: Array, out: Array) -> None:
    for lane in range(len(out)):
        out[lane] = 0.1 if obs[1, lane] == 0 else clip(20.0 * obs[1, lane], -0.3, 0.3)


class ContinuousCar(Classic):
    start_low, start_high = (-0.6, 0.0), (-0.4, 0.0)
    control = staticmethod(_rock_gently)

    def __init__(self, params: ContinuousCarParams) -> None:
        super().__init__(params, box([LEFT, -MAX_SPEED], [RIGHT, MAX_SPEED]), box([-1], [1]))
        self._goal_speed = params.goal_velocity

    def advance(self, state: Array, action: Array, reward: Array, terminated: Array) -> None:
        _advance(state, action, reward, terminated, self._goal_speed)
