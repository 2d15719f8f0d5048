"""Any env that is a table: one sampler and one optimal expert. The state is the table's index."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import (
    Base,
    BatchEnv,
    Inputs,
    Start,
    Step,
)
from basicgym_cli.core.env_spec import EnvSpec, Visits
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.spaces import Field
from basicgym_cli.envs.tabular import by_step
from basicgym_cli.envs.tabular.chain import chain_value
from basicgym_cli.envs.tabular.optimal import action_values, optimal_values
from basicgym_cli.envs.tabular.returns import return_distribution
from basicgym_cli.envs.tabular.table import (
    RESTART,
    Table,
    outcomes,
    policy_value,
    reachable,
)
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.numerics.quantiles import Normals

CHUNK_STATES = 1 << 14


@inlined
def _draw_start(table: Table, cumulative: Array, u: float) -> int:
    low, high = 0, len(cumulative) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative[middle] <= u else (low, middle)
    return table.starts[low]


@kernel
def _start(table: Table, cumulative: Array, u: Array, state: Array) -> None:
    for lane in range(len(state)):
        state[lane] = _draw_start(table, cumulative, u[lane])


@kernel
def _advance(
    table: Table,
    cumulative: Array,
    state: Array,
    action: Array,
    u: Array,
    rewards: Array,
    terminated: Array,
) -> None:
    for lane in range(len(state)):
        chosen, below, expected = np.uint32(0), 0.0, 0.0
        for k in outcomes(table, state[lane], action[lane]):
            kind = table.kind[k]
            chance = table.kinds[kind, 0]
            chosen = np.uint32(k) if (chance > 0) & (below <= u[0, lane]) else chosen
            below += chance
            expected += chance * table.kinds[kind, 1]
        successor, kind = table.successor[chosen], table.kind[chosen]
        state[lane] = (
            _draw_start(table, cumulative, u[1, lane]) if successor == RESTART else successor
        )
        rewards[0, lane], rewards[1, lane] = table.kinds[kind, 1], expected
        terminated[lane] = table.kinds[kind, 2] != 0


class Tabular(BatchEnv):
    """The observation is the state's index, unless a subclass rewrites `observe` and `locate`.

    Only a `masked` table may have illegal actions.
    """

    observes_state = True  # False if states share an observation, so that `locate` cannot tell
    is_large = False  # it is solved in ways that scale better, and that round differently

    def __init__(self, table: Table, reward_std: float = 0.0, masked: bool = False) -> None:
        self.table, self._reward_std = table, reward_std
        self._cumulative = np.cumsum(table.start_probs)
        self.spec = EnvSpec(
            spaces.Discrete(table.n_states),
            Actions(spaces.Discrete(table.n_actions)),
            state_field=Field("state", (1,), "int64"),
            masked=masked,
            mdp=self,
        )
        self._legal = None
        if masked:
            self._legal = np.diff(table.first).reshape(table.n_states, -1).T.astype(np.bool_, "C")

    @functools.cached_property
    def states(self) -> Array:
        """Those in which an episode can take an action."""
        return reachable(self.table)[0]

    def observe(self, states: Array) -> Array:
        return states[None].astype(np.int64)

    def mask(self, states: Array) -> Array | None:
        return None if self._legal is None else self._legal.take(states, axis=1)

    def value(self, probs: Array, gamma: float, steps: int) -> tuple[float, float]:
        solve = chain_value if self.is_large else policy_value
        return solve(self.table, self.states, probs, gamma, steps)

    def returns(self, probs: Array, gamma: float, steps: int, share: float) -> tuple[Normals, int]:
        noise, is_fixed = self._reward_std, self.spec.fixed_length
        return return_distribution(
            self.table, self.states, probs, gamma, steps, share, noise, is_fixed
        )

    def values_at(
        self, probs: Array, gamma: float, steps: int, visits: Visits
    ) -> tuple[Array, Array]:
        return by_step.values_at(self.table, self.states, probs, gamma, steps, visits)

    def chances_at(self, probs: Array, visits: Visits) -> Array:
        return by_step.chances_at(self.table, self.states, probs, visits)

    def locate(self, obs: Array) -> Array:
        return obs[0].astype(np.int64, copy=False)

    def visible_state(self, state: Array) -> Array:
        return self.observe(state[0])

    def parse_start(self, value: Any) -> Array:
        start = super().parse_start(value)
        if (start != start.round()).any() or not self.is_state(start[:, 0].astype(np.int64)):
            raise ConfigError(f"start_state {value} is not a state of this env", "start_state")
        return self.locate(start.astype(np.int64))[None]

    def is_state(self, obs: Array) -> bool:
        return bool(0 <= obs[0] < self.table.n_states)

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        if start is None:
            start = np.empty((1, len(noise.episodes)), np.int64)
            _start(self.table, self._cumulative, noise.uniform(streams.START, 1)[0], start[0])
        return Start(start, (self.observe(start[0]),), self.mask(start[0]))

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        rewards, terminated = np.empty((2, len(action))), np.empty(len(action), np.bool_)
        u = noise.uniform(streams.TRANSITION, 2)
        _advance(self.table, self._cumulative, state[0], action, u, rewards, terminated)
        if self._reward_std:
            rewards[0] += self._reward_std * noise.normal(streams.REWARD, 1)[0]
        obs, mask = (self.observe(state[0]),), self.mask(state[0])
        return Step(obs, rewards[0], terminated, rewards[1], mask=mask)

    @functools.cached_property
    def _optimal(self) -> Base:
        return _Optimal(self)

    def expert(self) -> Base:
        return self._optimal


class _Optimal(Base):
    """Solves the table on first use."""

    def __init__(self, env: Tabular) -> None:
        self._env = env

    @functools.cached_property
    def _values(self) -> Array:
        return optimal_values(self._env.table, self._env.states)

    def _action_values(self, values: Array, states: Array) -> Array:
        out = np.empty((self._env.spec.actions.size, len(states)))
        action_values(self._env.table, values, states, out)
        return out

    @functools.cached_property
    def _best(self) -> Array:
        table, states = self._env.table, self._env.states
        # Sweeps converge fastest towards the starts. The direction changes the last bits of the
        # scores, which are part of the data, but not the choices.
        starts_late = table.starts.mean() > np.median(states)
        if self._env.is_large and starts_late:
            values = optimal_values(table, states[::-1].copy())
        else:
            values = self._values
        best = np.zeros(table.n_states, np.int32)
        for chunk in np.split(states, range(CHUNK_STATES, len(states), CHUNK_STATES)):
            best[chunk] = self._action_values(values, chunk).argmax(axis=0)
        return best

    def scores(self, inputs: Inputs) -> Array:
        return self._action_values(self._values, self._env.locate(inputs.obs[0]))

    def best(self, inputs: Inputs) -> Array:
        return self._best.take(self._env.locate(inputs.obs[0]))
