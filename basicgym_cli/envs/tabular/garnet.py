"""Garnet: random MDPs of a chosen size (Archibald, McKinnon and Thomas, 1995)."""

from typing import Self

import numpy as np
from pydantic import model_validator

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import ActionCount, Count, Deviation, WorldSeed, key
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import possible_table
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.usercode.loader import Loader


@kernel
def _draw_distinct(u: Array, deck: Array, drawn: Array) -> None:
    """Fill each row by the first steps of a shuffle, which is fair from any order of the deck."""
    for row in range(len(u)):
        for k in range(u.shape[1]):
            other = k + int(u[row, k] * (len(deck) - k))
            deck[k], deck[other] = deck[other], deck[k]
            drawn[row, k] = deck[k]


class GarnetParams(BuiltInParams):
    """Garnet."""

    n_states: Count = key("Number of states.", 30)
    n_actions: ActionCount = key("Number of actions.", 4)
    branching: Count = key("Number of states that each action can lead to.", 3)
    reward_std: Deviation = key("Standard deviation of the noise on rewards.", 0.0)
    random_state: WorldSeed = key("Seed of the table.", 12345)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.branching > self.n_states:
            raise ConfigError(f"must be at most n_states ({self.n_states})", "branching")
        if (count := self.n_states * self.n_actions * self.branching) > limits.TABLE_TRANSITIONS:
            raise ConfigError(
                f"n_states * n_actions * branching is {count:,}; "
                f"the limit is {limits.TABLE_TRANSITIONS:,}",
                "n_states",
            )
        return self

    def rules(self, loader: Loader) -> BatchEnv:
        uniform = np.random.RandomState(self.random_state).random_sample
        pairs = self.n_states, self.n_actions
        u = uniform((self.n_states * self.n_actions, self.branching))
        to = np.empty(u.shape, np.int32)
        _draw_distinct(u, np.arange(self.n_states), to)
        chance = np.diff(np.sort(uniform((*pairs, self.branching - 1))), prepend=0.0, append=1.0)
        start = np.full(self.n_states, 1 / self.n_states)
        table = possible_table(chance, to.reshape(chance.shape), uniform((*pairs, 1)), False, start)
        return Tabular(table, self.reward_std)
