"""Acrobot, as in Gymnasium. The state is (angle 1, angle 2, speed 1, speed 2)."""

import math

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.envs.classic.common import Classic, ClassicParams, box
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import clip, sincos, wrap_angle
from basicgym_cli.usercode.loader import Loader

_DT, _GRAVITY = 0.2, 9.8
_MAX_SPEED_1, _MAX_SPEED_2 = 4 * math.pi, 9 * math.pi


class AcrobotParams(ClassicParams):
    """Acrobot."""

    def rules(self, loader: Loader) -> BatchEnv:
        return Acrobot(self)


@kernel
def _slopes(state: Array, towards: Array, time: float, action: Array, out: Array) -> None:
    """The derivative at state + time * towards. Both links have mass, length and inertia 1."""
    for lane in range(len(action)):
        sin1, cos1 = sincos(state[0, lane] + time * towards[0, lane])
        sin2, cos2 = sincos(state[1, lane] + time * towards[1, lane])
        speed1 = state[2, lane] + time * towards[2, lane]
        speed2 = state[3, lane] + time * towards[3, lane]
        d1, d2 = 3.5 + cos2, 1.25 + 0.5 * cos2
        phi2 = 0.5 * _GRAVITY * (sin1 * cos2 + cos1 * sin2)
        phi1 = 1.5 * _GRAVITY * sin1 + phi2 - (0.5 * speed2 + speed1) * speed2 * sin2
        torque = action[lane] - 1.0 + d2 / d1 * phi1 - 0.5 * speed1 * speed1 * sin2 - phi2
        gain2 = torque / (1.25 - d2 / d1 * d2)
        out[0, lane], out[1, lane] = speed1, speed2
        out[2, lane], out[3, lane] = -(d2 * gain2 + phi1) / d1, gain2


@kernel
def _finish(state: Array, k: Array, reward: Array, terminated: Array) -> None:
    for i in range(4):
        row, k1, k2, k3, k4 = state[i], k[0, i], k[1, i], k[2, i], k[3, i]
        for lane in range(len(reward)):
            row[lane] += _DT / 6.0 * (k1[lane] + 2.0 * k2[lane] + 2.0 * k3[lane] + k4[lane])
    for lane in range(len(reward)):
        angle1, angle2 = wrap_angle(state[0, lane]), wrap_angle(state[1, lane])
        state[0, lane], state[1, lane] = angle1, angle2
        state[2, lane] = clip(state[2, lane], -_MAX_SPEED_1, _MAX_SPEED_1)
        state[3, lane] = clip(state[3, lane], -_MAX_SPEED_2, _MAX_SPEED_2)
        above = -sincos(angle1)[1] - sincos(angle1 + angle2)[1] > 1.0
        reward[lane], terminated[lane] = (0.0 if above else -1.0), above


@kernel
def _observe(state: Array, obs: Array) -> None:
    for link in range(2):
        cosines, sines, speeds = obs[2 * link], obs[2 * link + 1], obs[4 + link]
        for lane in range(len(speeds)):
            sines[lane], cosines[lane] = sincos(state[link, lane])
            speeds[lane] = state[2 + link, lane]


@kernel
def _pump(obs: Array, out: Array) -> None:
    for lane in range(len(out)):
        swing = 0.35 * obs[5, lane] - obs[4, lane] - 0.3 * obs[1, lane] - 1.2 * obs[3, lane]
        out[lane] = 2 if swing > 0 else 0


class Acrobot(Classic):
    start_low, start_high = [-0.1] * 4, [0.1] * 4
    control = staticmethod(_pump)

    def __init__(self, params: AcrobotParams) -> None:
        high = [1, 1, 1, 1, _MAX_SPEED_1, _MAX_SPEED_2]
        super().__init__(params, box([-bound for bound in high], high), spaces.Discrete(3))

    def advance(self, state: Array, action: Array, reward: Array, terminated: Array) -> None:
        k = np.empty((4, *state.shape))  # the four stages of Runge-Kutta
        for stage, time in enumerate((0.0, _DT / 2, _DT / 2, _DT)):
            _slopes(state, k[stage - 1] if stage else state, time, action, k[stage])
        _finish(state, k, reward, terminated)

    def observe(self, state: Array) -> Array:
        obs = np.empty((6, state.shape[1]), np.float32)
        _observe(state, obs)
        return obs
