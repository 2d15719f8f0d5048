"""Gymnasium's table envs on the tabular engine, where the table is the whole truth."""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from basicgym_cli.core.errors import ConfigError
from basicgym_cli.envs.adapters.drivers import without_bookkeeping
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import Table

_TABLE_CLASSES = {
    "gymnasium.envs.toy_text.frozen_lake.FrozenLakeEnv",
    "gymnasium.envs.toy_text.taxi.TaxiEnv",
    "gymnasium.envs.toy_text.cliffwalking.CliffWalkingEnv",
}


def is_table(env: Any) -> bool:
    env = without_bookkeeping(env)
    name = f"{type(env).__module__}.{type(env).__name__}"
    return name in _TABLE_CLASSES and not getattr(env, "fickle_passenger", False)


class GymTable(Tabular):
    def __init__(self, env: Any, time_limit: int | None) -> None:
        rules, start_probs = env.unwrapped.P, np.asarray(env.unwrapped.initial_state_distrib)
        widest = max(len(outcomes) for actions in rules.values() for outcomes in actions.values())
        shape = (len(rules), len(rules[0]), widest)
        successor, kind = np.zeros(shape, np.int32), np.zeros(shape, np.uint16)
        kinds = {(0.0, 0.0, 0.0): 0}
        for state, action in np.ndindex(shape[:2]):
            for k, (chance, to, reward, ends) in enumerate(rules[state][action]):
                successor[state, action, k] = to
                # Gymnasium's versions round a third differently.
                chance = float(Fraction(chance).limit_denominator(10**12))
                kind[state, action, k] = kinds.setdefault((chance, reward, ends), len(kinds))
        starts = np.flatnonzero(start_probs > 0).astype(np.int32)
        if not len(starts):
            raise ConfigError("this map has no start cell")
        chances = start_probs[starts].astype(np.float64)
        super().__init__(Table(successor, kind, np.array(list(kinds), np.float64), starts, chances))
        self.spec = replace(self.spec, time_limit=time_limit)
