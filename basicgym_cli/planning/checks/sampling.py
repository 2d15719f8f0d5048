"""A few whole episodes, taken again with the same actions, and where two takes differ."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from basicgym_cli.core.contracts import Carry, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Family
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.core.types import Rows
from basicgym_cli.dataset.info import info_rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.setup import Setup
from basicgym_cli.policies.distributions.simple import Point
from basicgym_cli.rollout.columns import taped_fields
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.tape import Tape

_LONGEST, _EPISODE_BYTES = 2000, 16 << 20  # where an episode is cut
_FEWEST_EPISODES = 4
_SIDE_BY_SIDE = 4, 16  # with an instance per episode, and without
# The most episodes and steps: of the sample, and of the part of it that is always taken again.
_WIDE, _NARROW = (256, 3000), (16, 400)
_SAMPLE_BYTES = 32 << 20

Episodes = dict[int, Rows]  # by their number
Scripts = Mapping[int, Array]  # the actions that the env got in each episode


class Cell(NamedTuple):
    step: int
    episode: int
    column: str

    def __str__(self) -> str:
        return f"{self.column} differs at episode {self.episode}, step {self.step}"

    @property
    def is_info(self) -> bool:
        return self.column.startswith(("info_", "start_info_"))

    def value(self, episodes: Episodes) -> Any:
        """Comparable with ==. None if that take never reached the cell."""
        values = episodes[self.episode].get(self.column)
        if values is None or self.step >= values.shape[-1]:
            return None
        return values[self.step] if values.dtype == object else values[..., self.step].tobytes()


def lanes_of(setup: Setup) -> int:
    mode = setup.env.mode & setup.behavior.mode
    usual = _SIDE_BY_SIDE[0 if mode.keeps_instances else 1]
    return min(filter(None, [usual, mode.batch_limit, mode.most_instances]))


def longest(setup: Setup) -> int:
    return min(_LONGEST, _EPISODE_BYTES // row_bytes(setup.env.spec.fields) + 1)


def take(setup: Setup, policy: Policy, numbers: range, cut: int) -> Episodes:
    """These episodes, side by side."""
    tape = Tape(taped_fields(setup.env.spec, policy, []))
    roll(setup.env, policy, setup.config.seed, numbers, tape, cut)
    return {number: tape.read(range(number, number + 1))[0] for number in numbers}


def run_episodes(setup: Setup, mean_steps: float) -> int:
    """About how many episodes the dataset will have."""
    transitions = setup.config.transitions
    return int(transitions / mean_steps) if transitions else setup.config.episodes


def _is_enough(episodes: int, steps: int, most: tuple[int, int]) -> bool:
    return episodes >= _FEWEST_EPISODES and (episodes >= most[0] or steps >= most[1])


def sample(setup: Setup, after_first_batch: Callable[[], None]) -> Episodes:
    """The behaviour's first episodes: more of them if they are short, and if the run is large."""
    found: Episodes = {}
    steps, fitting = 0, _SAMPLE_BYTES // row_bytes(setup.env.spec.fields)
    transitions, wide = setup.config.transitions, (_WIDE[0], min(_WIDE[1], fitting))
    if transitions:
        wide = wide[0], min(wide[1], transitions // 4)
    else:
        wide = min(wide[0], setup.config.episodes // 4), wide[1]
    while not (_is_enough(len(found), steps, _NARROW) and _is_enough(len(found), steps, wide)):
        numbers = range(len(found), len(found) + lanes_of(setup))
        batch = take(setup, setup.behavior, numbers, longest(setup))
        if not found:
            after_first_batch()
        found |= batch
        steps += steps_in(batch)
    return found


def first_few(scripts: Scripts) -> Scripts:
    few, steps = dict[int, Array](), 0
    for number, script in scripts.items():
        if _is_enough(len(few), steps, _NARROW):
            break
        few[number], steps = script, steps + script.shape[-1]
    return few


def steps_in(episodes: Episodes) -> int:
    return sum(len(rows["step"]) for rows in episodes.values())


def scripts_of(setup: Setup, episodes: Episodes) -> Scripts:
    clips = setup.behavior.family.leaves_bounds
    return {
        number: setup.env.spec.actions.clip(rows["action"]) if clips else rows["action"]
        for number, rows in episodes.items()
    }


class _Scripted(Policy):
    """Repeats logged actions, so that no trait of the behaviour is blamed on the env."""

    family = Family("point", "point", ("center",), markov=False)

    def __init__(self, scripts: Scripts, after_reset: Callable[[], None]) -> None:
        self._scripts, self._after_reset = scripts, after_reset

    def start(self, noise: Noise) -> Carry:
        self._after_reset()
        self._step = 0
        return (noise.episodes.copy(),)

    def distribution(self, inputs: Inputs) -> Distribution:
        scripts = (self._scripts[number] for number in inputs.carry[0])
        actions = [script[..., min(self._step, script.shape[-1] - 1)] for script in scripts]
        self._step += 1
        return Point(np.ascontiguousarray(np.array(actions).T))


def retake(
    setup: Setup, scripts: Scripts, lanes: int = 1, after_reset: Callable[[], None] = lambda: None
) -> Episodes:
    """What the env gives for these actions. With several lanes, the numbers must be in a row."""
    found: Episodes = {}
    numbers, policy = list(scripts), _Scripted(scripts, after_reset)
    for first in numbers[::lanes]:
        batch = range(first, first + lanes)
        try:
            found |= take(setup, policy, batch, max(scripts[n].shape[-1] for n in batch))
        except UserCodeError:  # having gone another way, it may reject the actions
            found |= {number: {} for number in batch}
    return {number: env_columns(setup, rows) for number, rows in found.items()}


def env_columns(setup: Setup, rows: Rows) -> Rows:
    """The columns that the env decides, in the order in which a step produces them."""
    if not rows:
        return {}
    observed = [field.name for field in setup.env.spec.fields]
    names = [*observed, "mask", *(f"next_{name}" for name in observed), "reward"]
    columns = {name: rows[name] for name in (*names, "terminated", "truncated") if name in rows}
    infos = info_rows(rows) if "info" in rows else []
    for name in sorted({name for info in infos for name in info}):
        columns[name] = np.array([repr(info.get(name)) for info in infos], object)
    return columns


def differences(one: Episodes, other: Episodes) -> list[Cell]:
    """The first cell that differs in each column of each episode, causes before their effects."""
    cells = []
    for number in one.keys() & other.keys():
        for name in one[number] | other[number]:
            values, others = one[number].get(name), other[number].get(name)
            if values is None or others is None:
                cells.append(Cell(0, number, name))
                continue
            steps = min(values.shape[-1], others.shape[-1])
            differs = np.atleast_2d(values[..., :steps] != others[..., :steps]).any(axis=0)
            if differs.any():
                cells.append(Cell(int(differs.argmax()), number, name))
    return sorted(cells, key=lambda cell: (cell.is_info, cell.step))
