"""Gymnasium's table envs on the tabular engine, where the table is the whole truth."""

import functools
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from basicgym_cli.core.errors import ConfigError
from basicgym_cli.envs.adapters.drivers import without_bookkeeping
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


@functools.cache
def _tidy(chance: float) -> float:
    """Gymnasium's versions round a third differently."""
    return float(Fraction(chance).limit_denominator(10**12))


class GymTable(Tabular):
    def __init__(self, env: Any, time_limit: int | None) -> None:
        rules, start = env.unwrapped.P, np.asarray(env.unwrapped.initial_state_distrib)
        if not (start > 0).any():
            raise ConfigError("this map has no start cell")
        shape = len(rules), len(rules[0])
        by_pair = [rules[state][action] for state, action in np.ndindex(shape)]
        counts = np.array([len(outcomes) for outcomes in by_pair]).reshape(shape)
        listed = [outcome for outcomes in by_pair for outcome in outcomes]
        kinds = np.array([(_tidy(chance), reward, ends) for chance, _, reward, ends in listed])
        super().__init__(listed_table(counts, np.array([to for _, to, *_ in listed]), kinds, start))
        self.spec = replace(self.spec, time_limit=time_limit)
