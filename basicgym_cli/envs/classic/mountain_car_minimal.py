"""MinimalRLCore.jl's mountain car: a wide start, a free last step, and no stop at the left wall."""

from typing import Any

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Vector, key
from basicgym_cli.envs.classic.common import Classic, ClassicParams, box
from basicgym_cli.envs.classic.mountain_car import LEFT, MAX_SPEED, rock, roll
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.usercode.loader import Loader

_GOAL = 0.5
_LOW, _HIGH = np.array([[LEFT], [-MAX_SPEED]]), np.array([[_GOAL], [MAX_SPEED]])


class MinimalCarParams(ClassicParams):
    """MountainCar-minimal."""

    normalized: bool = key("Scale observations to [0, 1].", False)
    start_state: Vector | None = key("A fixed start, in the observation's coordinates.", None)

    def rules(self, loader: Loader) -> BatchEnv:
        return MinimalCar(self)


@kernel
def _advance(state: Array, action: Array, reward: Array, terminated: Array) -> None:
    for lane in range(len(reward)):
        position, speed = roll(state[0, lane], state[1, lane], 0.001 * (action[lane] - 1), _GOAL)
        state[0, lane], state[1, lane] = position, speed
        reward[lane], terminated[lane] = (0.0 if position >= _GOAL else -1.0), position >= _GOAL


class MinimalCar(Classic):
    start_low, start_high = [-0.6, 0.0], [0.4, 0.0]
    advance = staticmethod(_advance)

    def __init__(self, params: MinimalCarParams) -> None:
        self._normalized = params.normalized
        self._seen = (
            ([0.0, 0.0], [1.0, 1.0])
            if params.normalized
            else ([LEFT, -MAX_SPEED], [_GOAL, MAX_SPEED])
        )
        super().__init__(params, box(*self._seen), spaces.Discrete(3))
        if params.start_state is not None:
            self.start_low = self.start_high = list(self.parse_start(params.start_state)[:, 0])

    def _state_of(self, obs: Array) -> Array:
        return _LOW + (_HIGH - _LOW) * obs if self._normalized else obs

    def parse_start(self, value: Any) -> Array:
        start, (low, high) = super().parse_start(value), self._seen
        rounded = start[:, 0].astype(np.float32)  # so that any observation is a valid start
        if rounded not in self.spec.observation_space:
            raise ConfigError(f"start_state must lie between {low} and {high}", "start_state")
        return self._state_of(start)

    def observe(self, state: Array) -> Array:
        return super().observe((state - _LOW) / (_HIGH - _LOW) if self._normalized else state)

    def control(self, obs: Array, out: Array) -> None:
        rock(self._state_of(obs).astype(np.float32, copy=False), out)
