"""Gymnasium's table envs on the tabular engine, where the table is the whole truth."""

import functools
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from basicgym_cli.core.errors import ConfigError
from basicgym_cli.envs.adapters.drivers import without_bookkeeping
from basicgym_cli.envs.request import NO_MASKS
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import listed_table

_TABLE_CLASSES = {
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
}


def is_table(env: Any) -> bool:
    env = without_bookkeeping(env)
    name = f"{type(env).__module__}.{type(env).__name__}"
    return name in _TABLE_CLASSES and not getattr(env, "fickle_passenger", False)


def has_masks(env: Any) -> bool:
    return hasattr(env.unwrapped, "action_mask")


@functools.cache
def _tidy(chance: float) -> float:
    """Gymnasium's versions round a third differently."""
    return float(Fraction(chance).limit_denominator(10**12))


class GymTable(Tabular):
    def __init__(self, env: Any, time_limit: int | None, masked: bool) -> None:
        rules, start = env.unwrapped.P, np.asarray(env.unwrapped.initial_state_distrib)
        if not (start > 0).any():
            raise ConfigError("this map has no start cell")
        shape = len(rules), len(rules[0])
        by_pair = [rules[state][action] for state, action in np.ndindex(shape)]
        if masked:
            if not has_masks(env):
                raise ConfigError(NO_MASKS, "action_mask")
            legal = np.ravel([env.unwrapped.action_mask(state) for state in range(len(rules))])
            by_pair = [
                own if is_legal else [] for own, is_legal in zip(by_pair, legal, strict=True)
            ]
        counts = np.array([len(outcomes) for outcomes in by_pair]).reshape(shape)
        listed = [outcome for outcomes in by_pair for outcome in outcomes]
        kinds = np.array([(_tidy(chance), reward, ends) for chance, _, reward, ends in listed])
        successor = np.array([to for _, to, *_ in listed])
        super().__init__(listed_table(counts, successor, kinds, start), masked=masked)
        self.spec = replace(self.spec, time_limit=time_limit)
