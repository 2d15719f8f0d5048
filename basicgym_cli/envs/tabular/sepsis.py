"""Sepsis (Oberst and Sontag, 2019). Given the treatment, the four vitals move independently."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.spaces import Field
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import Table, possible_table
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.usercode.loader import Loader

_LEVELS = (3, 3, 2, 5)  # of heart rate, blood pressure, oxygen and glucose
_NORMAL = (1, 1, 1, 2)
# Diabetes, the vitals, and whether antibiotics, vasopressors and ventilation are on.
_SHAPE = (2, *_LEVELS, 2, 2, 2)
_OBSERVATIONS = np.indices(_SHAPE, np.int32).reshape(len(_SHAPE), -1)
_UNUSED, _ON, _WITHDRAWN = range(3)

# One effect on a vital: the chance of each (level, new level). It stays with what is left.
Effect = Mapping[tuple[int, int], float]


class SepsisParams(BuiltInParams):
    """Sepsis."""

    def rules(self, loader: Loader) -> BatchEnv:
        return Sepsis()


def _shift(levels: int, down: float = 0.0, up: float = 0.0) -> Effect:
    falls = {(level + 1, level): down for level in range(levels - 1)}
    return falls | {(level, level + 1): up for level in range(levels - 1)}


def _effects(
    diabetic: int, antibiotics: int, vasopressors: int, ventilation: int
) -> list[list[Effect]]:
    """What acts on each vital, in order. Each treatment is _UNUSED, _ON or _WITHDRAWN."""
    drift = _shift(3, 0.1, 0.1)
    on_infection = {_ON: {(2, 1): 0.5}, _WITHDRAWN: {(1, 2): 0.1}}
    on_vessels = {
        _ON: {(1, 2): 0.9, (0, 1): 0.5, (0, 2): 0.4} if diabetic else _shift(3, up=0.7),
        _WITHDRAWN: _shift(3, down=0.05 if diabetic else 0.1),
    }
    on_lungs = {_ON: {(0, 1): 0.7}, _WITHDRAWN: {(1, 0): 0.1}, _UNUSED: _shift(2, 0.1, 0.1)}
    pressure = [on_infection.get(antibiotics, {}), on_vessels.get(vasopressors, {})]
    if antibiotics == vasopressors == _UNUSED:
        pressure = [drift]
    glucose = _shift(5, 0.3, 0.3) if diabetic else _shift(5, 0.1, 0.1)
    if vasopressors == _ON:
        glucose = _shift(5, up=0.5 if diabetic else 0.0)
    return [[on_infection.get(antibiotics, drift)], pressure, [on_lungs[ventilation]], [glucose]]


def _matrix(levels: int, effects: list[Effect]) -> Array:
    """The chance of each (level, new level) after all the effects."""
    chances = np.eye(levels)
    for effect in effects:
        before = chances.copy()
        for (level, new), chance in effect.items():
            chances[:, level] -= before[:, level] * chance
            chances[:, new] += before[:, level] * chance
    return chances


def _start(is_end: Array) -> Array:
    glucose = [(0.05, 0.15, 0.6, 0.15, 0.05), (0.01, 0.05, 0.15, 0.6, 0.19)]
    start = np.zeros(_SHAPE)
    for diabetic, share in enumerate((0.8, 0.2)):
        vitals: list[Any] = [(0.25, 0.5, 0.25), (0.25, 0.5, 0.25), (0.2, 0.8), glucose[diabetic]]
        start[diabetic, ..., 0, 0, 0] = share * functools.reduce(np.multiply.outer, vitals)
    possible = start.ravel() * ~is_end
    return possible / math.fsum(possible)


@functools.cache
def _table() -> Table:
    n_vitals = math.prod(_LEVELS)
    flags = list(itertools.product((0, 1), repeat=3))
    states = np.arange(math.prod(_SHAPE)).reshape(2, n_vitals, len(flags))
    chance: Array = np.empty((*states.shape, 8, n_vitals))
    successor = np.empty(chance.shape, np.int32)
    for diabetic, before, action in np.ndindex(2, len(flags), 8):
        given = (action >> 2, action & 1, action >> 1 & 1)
        treatments = [
            _ON if now else _WITHDRAWN if was else _UNUSED
            for was, now in zip(flags[before], given, strict=True)
        ]
        by_vital = map(_matrix, _LEVELS, _effects(diabetic, *treatments), strict=True)
        chance[diabetic, :, before, action] = functools.reduce(np.kron, by_vital)
        successor[diabetic, :, before, action] = states[diabetic, :, flags.index(given)]
    abnormal = np.count_nonzero(_OBSERVATIONS[1:5].T != _NORMAL, axis=1)
    is_discharged = (abnormal == 0) & ~_OBSERVATIONS[5:].any(axis=0)
    reward = np.where(abnormal >= 3, -1.0, is_discharged)
    chance, to = chance.reshape(-1, 8, n_vitals), successor.reshape(-1, 8, n_vitals)
    return possible_table(chance, to, reward[to], reward[to] != 0, _start(reward != 0))


class Sepsis(Tabular):
    def __init__(self) -> None:
        super().__init__(_table())
        self.spec = replace(
            self.spec,
            observation_space=spaces.Box(0, np.array(_SHAPE) - 1, dtype=np.int32),
            state_field=Field("state", (len(_SHAPE),), "int32"),
        )

    def observe(self, states: Array) -> Array:
        return _OBSERVATIONS.take(states, axis=1)

    def locate(self, obs: Array) -> Array:
        return np.ravel_multi_index(tuple(obs), _SHAPE)

    def is_state(self, obs: Array) -> bool:
        return bool(((obs >= 0) & (obs < _SHAPE)).all())
