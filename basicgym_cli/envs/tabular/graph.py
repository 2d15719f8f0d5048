"""Graph, the COBS benchmark's domain: layers of an odd, good state and an even, bad one."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Count, Deviation, Probability, key, optional_key
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import Table, even_table
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.usercode.loader import Loader


class GraphParams(BuiltInParams):
    """Graph."""

    horizon: Annotated[Count, Field(le=limits.GRAPH_HORIZON)] = key("Steps in an episode.", 4)
    slip: Probability = key("Chance that an action has the other one's outcome.", 0.0)
    sparse: bool = key("Pay on the last step only.", False)
    reward_std: Deviation = key("Standard deviation of the noise on rewards.", 0.0)
    groups: Count | None = optional_key("Show only which of this many runs a state is in.")

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if (self.groups or 0) > (most := 2 * self.horizon - 1):
            raise ConfigError(f"must be at most {most}, the number of states after 0", "groups")
        return self

    def rules(self, loader: Loader) -> BatchEnv:
        env = Tabular(_table(self), self.reward_std)
        if self.groups:
            env = _Grouped(env, self.groups, self.reward_std)
        env.spec = replace(env.spec, last_step=self.horizon, fixed_length=True)
        return env


class _Grouped(Tabular):
    """Graph-POMDP: the states of a run look alike."""

    observes_state = False

    def __init__(self, plain: Tabular, groups: int, reward_std: float) -> None:
        super().__init__(plain.table, reward_std)
        size, longer = divmod(plain.table.n_states - 1, groups)
        runs = np.arange(groups)
        self._plain, self._group = plain, np.append(0, runs.repeat(size + (runs < longer)))
        self.spec = replace(self.spec, observation_space=spaces.Discrete(groups))

    def observe(self, states: Array) -> Array:
        return self._group.take(states)[None]

    def visible_state(self, state: Array) -> Array:
        return state

    def expert(self) -> Base:
        """Scores are a run's mean Q. No two states disagree on the better action."""
        by_state = self._plain.expert().scores(Inputs((np.arange(len(self._group))[None],)))
        totals = np.array([np.bincount(self._group, scores) for scores in by_state])
        return _ByGroup(totals / np.bincount(self._group))


class _ByGroup(Base):
    def __init__(self, scores: Array) -> None:
        self._scores = scores

    def scores(self, inputs: Inputs) -> Array:
        return self._scores.take(inputs.obs[0][0], axis=1)


def _table(params: GraphParams) -> Table:
    end = 2 * params.horizon - 1  # the state after the last step
    state, action, slipped = np.ogrid[: end + 1, :2, :2]
    layer, to_even = (state + 1) // 2, action ^ slipped
    is_last = layer >= params.horizon - 1
    pay = 0.0 if params.sparse else 1.0
    kinds = [
        (chance, reward, ends)
        for chance in (1 - params.slip, params.slip)
        for reward, ends in ((pay, 0), (0 - pay, 0), (1, 1), (-1, 1))
    ]
    return even_table(
        successor=np.where(is_last, end, 2 * layer + 1 + to_even).astype(np.int32),
        kind=(4 * slipped + np.where(is_last, 3 - state % 2, to_even)).astype(np.uint8),
        kinds=kinds,
        starts=np.zeros(1, np.int32),
    )
