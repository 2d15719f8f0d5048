"""MountainCar, as in Gymnasium, and the physics of its variants. The state is (position, speed)."""

from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.params import Number, key
from basicgym_cli.envs.classic.common import Classic, ClassicParams, box
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.numerics.portable import clip, sincos
from basicgym_cli.usercode.loader import Loader

LEFT, RIGHT, MAX_SPEED = -1.2, 0.6, 0.07


class MountainCarParams(ClassicParams):
    """MountainCar and MountainCarContinuous."""

    goal_velocity: Number = key("The least speed at which the goal counts.", 0.0)

    def rules(self, loader: Loader) -> BatchEnv:
        return MountainCar(self)


@inlined
def roll(position: float, speed: float, push: float, right: float) -> tuple[float, float]:
    speed = clip(speed + (push - 0.0025 * sincos(3.0 * position)[1]), -MAX_SPEED, MAX_SPEED)
    return clip(position + speed, LEFT, right), speed


@inlined
def stop_at_wall(position: float, speed: float) -> float:
    return 0.0 if (position == LEFT) & (speed < 0) else speed


@kernel
def _advance(
    state: Array, action: Array, reward: Array, terminated: Array, goal_speed: float
) -> None:
    for lane in range(len(reward)):
        position, speed = roll(state[0, lane], state[1, lane], 0.001 * (action[lane] - 1), RIGHT)
        speed = stop_at_wall(position, speed)
        state[0, lane], state[1, lane] = position, speed
        reward[lane], terminated[lane] = -1.0, (position >= 0.5) & (speed >= goal_speed)


@kernel
def rock(obs: Array, out: Array) -> None:
    """Push with the motion, but turn early on each slope: the end of a swing gains little."""
    for lane in range(len(out)):
        position, speed = obs[0, lane], obs[1, lane]
        if speed == 0:
            right = position <= -0.472
        elif speed < 0:
            right = speed > 0.19 * (position + 0.861)
        else:
            right = position >= -0.237 or speed >= 0.172 * (position + 0.469)
        out[lane] = 2 if right else 0


class MountainCar(Classic):
    start_low, start_high = (-0.6, 0.0), (-0.4, 0.0)
    control = staticmethod(rock)

    def __init__(self, params: MountainCarParams) -> None:
        super().__init__(params, box([LEFT, -MAX_SPEED], [RIGHT, MAX_SPEED]), spaces.Discrete(3))
        self._goal_speed = params.goal_velocity

    def advance(self, state: Array, action: Array, reward: Array, terminated: Array) -> None:
        _advance(state, action, reward, terminated, self._goal_speed)
