"""CartPole, as in Gymnasium. The state is (x, x speed, angle, angular speed)."""

import math

from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.params import key
from basicgym_cli.envs.classic.common import Classic, ClassicParams, box
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import sincos
from basicgym_cli.usercode.loader import Loader

_GRAVITY, _FORCE, _TAU = 9.8, 10.0, 0.02
_POLE_MASS, _TOTAL_MASS, _HALF_LENGTH = 0.1, 1.1, 0.5
_RECOIL = _POLE_MASS * _HALF_LENGTH / _TOTAL_MASS
_X_LIMIT, _ANGLE_LIMIT = 2.4, 12 * 2 * math.pi / 360


class CartPoleParams(ClassicParams):
    """CartPole."""

    sutton_barto_reward: bool = key("Pay 0 per step and -1 for falling, not 1 per step.", False)

    def rules(self, loader: Loader) -> BatchEnv:
        return CartPole(self)


@kernel
def _advance(
    state: Array, action: Array, reward: Array, terminated: Array, pay: float, last_pay: float
) -> None:
    for lane in range(len(reward)):
        x, speed, angle, spin = state[0, lane], state[1, lane], state[2, lane], state[3, lane]
        sine, cosine = sincos(angle)
        force = _FORCE / _TOTAL_MASS if action[lane] == 1 else -_FORCE / _TOTAL_MASS
        push = force + _RECOIL * spin * spin * sine
        inertia = _HALF_LENGTH * 4.0 / 3.0 - _RECOIL * cosine * cosine
        spin_gain = (_GRAVITY * sine - cosine * push) / inertia
        x, angle = x + _TAU * speed, angle + _TAU * spin
        state[0, lane], state[2, lane] = x, angle
        state[1, lane] = speed + _TAU * (push - _RECOIL * spin_gain * cosine)
        state[3, lane] = spin + _TAU * spin_gain
        fell = (abs(x) > _X_LIMIT) | (abs(angle) > _ANGLE_LIMIT)
        terminated[lane], reward[lane] = fell, (last_pay if fell else pay)


@kernel
def _balance(obs: Array, out: Array) -> None:
    for lane in range(len(out)):
        lean = 0.1 * obs[0, lane] + 0.5 * obs[1, lane] + 10.0 * obs[2, lane] + 2.0 * obs[3, lane]
        out[lane] = lean > 0


class CartPole(Classic):
    start_low, start_high = [-0.05] * 4, [0.05] * 4
    control = staticmethod(_balance)

    def __init__(self, params: CartPoleParams) -> None:
        high = [2 * _X_LIMIT, math.inf, 2 * _ANGLE_LIMIT, math.inf]
        super().__init__(params, box([-bound for bound in high], high), spaces.Discrete(2))
        self._pay = (0.0, -1.0) if params.sutton_barto_reward else (1.0, 1.0)

    def advance(self, state: Array, action: Array, reward: Array, terminated: Array) -> None:
        _advance(state, action, reward, terminated, *self._pay)
