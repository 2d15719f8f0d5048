"""Telling a path through time, such as demand day by day, from a map that a fixed seed draws."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from basicgym_cli.envs.adapters.drivers import layers
from basicgym_cli.planning.checks.sampling import Scripts, differences, retake, scripts_of, take
from basicgym_cli.planning.setup import Setup
from basicgym_cli.policies.uniform import UniformParams
from basicgym_cli.usercode.holdings import attributes_of
from basicgym_cli.usercode.loader import Loader
from basicgym_cli.usercode.own_seeds import watching_seeds

_EPISODES, _FEWEST_HITS = 8, 3
_EARLIEST, _LATEST = 3, 12  # steps at which a path is made to branch

Place = tuple[int, str]  # of an attribute: the depth of its wrapper, and its name


def _attributes(setup: Setup) -> list[dict[str, Any]]:
    return list(map(attributes_of, layers(setup.env.user_objects()[0].instance)))


def _sequences(setup: Setup, scripts: Scripts, number: int) -> dict[Place, Any]:
    """Copies of the lists and arrays of numbers that the env holds after this episode's reset."""
    found: dict[Place, Any] = {}

    def note() -> None:
        for depth, held in enumerate(_attributes(setup)):
            for name, value in held.items():
                is_array = type(value) is np.ndarray and value.ndim and value.dtype.kind in "biuf"
                if is_array or (type(value) is list and all(map(np.isscalar, value))):
                    found[depth, name] = value.copy()

    retake(setup, {number: scripts[number][..., :1]}, after_reset=note)
    return found


def _splice(setup: Setup, place: Place, tail: Any, step: int) -> None:
    held = _attributes(setup)[place[0]]
    held[place[1]] = path = held[place[1]].copy()
    path[step:] = tail[step:]


def _wandering(setup: Setup, scripts: Scripts) -> Scripts:
    """Random actions, since a policy that always walks on meets a corridor's cells in time."""
    if not setup.env.spec.actions.discrete:
        return scripts
    uniform = UniformParams(type="uniform").build(setup.env, Loader(None))
    episodes = (take(setup, uniform, range(n, n + 1), 2 * _LATEST) for n in range(_EPISODES))
    return {n: script for one in episodes for n, script in scripts_of(setup, one).items()}


def _is_read_in_time(setup: Setup, scripts: Scripts, place: Place, other: Any) -> bool:
    """Whether another tail, from item k on, first shows at step k."""
    lags = []
    for number, script in scripts.items():
        step = min(script.shape[-1], len(other), 2 * _LATEST) // 2
        if step >= _EARLIEST:
            one, splice = {number: script[..., : step + 2]}, partial(_splice, setup, place, other)
            spliced = retake(setup, one, after_reset=partial(splice, step))
            cells = differences(retake(setup, one), spliced)
            lags.append(cells[0].step - step if cells else step)
    hits = sum(lag in (-1, 0) for lag in lags)  # next_obs shows it a step before the reward does
    return hits >= max(_FEWEST_HITS, len(lags) / 2) and min(lags) >= -1


def fixed_path(setup: Setup, scripts: Scripts, fixed: Collection[int]) -> str | None:
    """The attribute that the `fixed` seeds fill, and that every episode reads step by step."""
    first, second = (_sequences(setup, scripts, number) for number in (0, 1))
    with watching_seeds(change=fixed):
        reseeded = _sequences(setup, scripts, 0)
    drawn = [
        place
        for place, values in first.items()
        if np.array_equal(values, second.get(place, ()))
        and np.shape(values) == np.shape(reseeded.get(place, ()))
        and len(values) >= 2 * _EARLIEST
        and not np.array_equal(values, reseeded[place])
    ]
    tried = _wandering(setup, scripts) if drawn else {}
    return next((at[1] for at in drawn if _is_read_in_time(setup, tried, at, reseeded[at])), None)
