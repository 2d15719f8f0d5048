"""Pendulum, as in Gymnasium. The state is (angle, angular speed), with angle 0 upright."""

import math
from dataclasses import replace

import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.params import Number, key
from basicgym_cli.envs.classic.common import Classic, ClassicParams, box
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import clip, sincos, wrap_angle
from basicgym_cli.usercode.loader import Loader

_MAX_SPEED, _MAX_TORQUE, _DT = 8.0, 2.0, 0.05


class PendulumParams(ClassicParams):
    """Pendulum."""

    g: Number = key("Gravity.", 10.0)

    def rules(self, loader: Loader) -> BatchEnv:
        return Pendulum(self)


@kernel
def _advance(state: Array, action: Array, reward: Array, g: float, clips_late: bool) -> None:
    for lane in range(len(reward)):
        angle, speed = wrap_angle(state[0, lane]), state[1, lane]
        torque = clip(action[0, lane], -_MAX_TORQUE, _MAX_TORQUE)
        reward[lane] = -(angle * angle + 0.1 * speed * speed + 0.001 * torque * torque)
        free = speed + (1.5 * g * sincos(angle)[0] + 3.0 * torque) * _DT
        held = clip(free, -_MAX_SPEED, _MAX_SPEED)
        state[0, lane], state[1, lane] = angle + (free if clips_late else held) * _DT, held


@kernel
def _observe(state: Array, obs: Array) -> None:
    for lane in range(state.shape[1]):
        obs[1, lane], obs[0, lane] = sincos(state[0, lane])
        obs[2, lane] = state[1, lane]


@kernel
def _swing_up(obs: Array, out: Array, g: float) -> None:
    """Pump towards the energy of standing upright; near the top, hold with a PD law."""
    for lane in range(len(out)):
        cosine, sine, speed = np.float64(obs[0, lane]), obs[1, lane], np.float64(obs[2, lane])
        energy = 0.5 * speed * speed + 1.5 * g * (cosine - 1.0)
        pump = 8.6 * (1.45 - energy) * (speed + 2.0 * sine)
        hold = -19.2 * sine - 4.3 * speed
        out[lane] = clip(hold if cosine > 0.69 else pump, -_MAX_TORQUE, _MAX_TORQUE)


class Pendulum(Classic):
    start_low, start_high = (-math.pi, -1.0), (math.pi, 1.0)

    def __init__(self, params: PendulumParams) -> None:
        observations = box([-1, -1, -_MAX_SPEED], [1, 1, _MAX_SPEED])
        super().__init__(params, observations, box([-_MAX_TORQUE], [_MAX_TORQUE]))
        self.spec = replace(self.spec, fixed_length=True)
        self._g, self._clips_late = params.g, params.id == "Pendulum-v0"

    def advance(self, state: Array, action: Array, reward: Array, terminated: Array) -> None:
        _advance(state, action, reward, self._g, self._clips_late)
        terminated.fill(False)

    def observe(self, state: Array) -> Array:
        obs = np.empty((3, state.shape[1]), np.float32)
        _observe(state, obs)
        return obs

    def control(self, obs: Array, out: Array) -> None:
        _swing_up(obs, out, self._g)
