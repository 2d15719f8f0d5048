"""Racetrack. The state is (y, x, vy, vx); only the cell where a move lands counts."""

from dataclasses import replace

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError, nearest, under
from basicgym_cli.core.params import Probability, key
from basicgym_cli.core.spaces import Field
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import RESTART, even_table, reachable
from basicgym_cli.envs.tabular.track_file import GOAL, SHIPPED, START, WALL, read_track
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.usercode.loader import Loader

_TOP_SPEED = 10
_SPEEDS = 2 * _TOP_SPEED + 1
_COAST = 4  # the action that does not accelerate
_ON_ROAD, _AT_GOAL, _CRASHED = range(3)
_MANY_STATES = 100_000  # the two ways to a value round differently, so this is part of the data


class RacetrackParams(BuiltInParams):
    """Racetrack."""

    track: str = key(f"A shipped track ({', '.join(SHIPPED)}) or a file.", "bend")
    slip: Probability = key("Chance that the acceleration is dropped.", 0.2)

    def rules(self, loader: Loader) -> BatchEnv:
        with under("track"):
            try:
                path = SHIPPED.get(self.track.lower()) or loader.file(self.track)
            except ConfigError as error:
                raise ConfigError(f"{error}. {nearest(self.track, SHIPPED)}, or a file") from None
            env = Racetrack(read_track(path), self.slip)
            env.states, can_end = reachable(env.table)
            if not can_end:
                raise ConfigError(
                    f"{path.name} has no way to the goal from any start, at slip {self.slip}"
                )
        return env


@kernel
def _locate(cell_at: Array, obs: Array, out: Array) -> None:
    for lane in range(len(out)):
        cell = cell_at[obs[0, lane], obs[1, lane]]
        out[lane] = (
            (cell * _SPEEDS + obs[2, lane] + _TOP_SPEED) * _SPEEDS + obs[3, lane] + _TOP_SPEED
        )


@kernel
def _observe(cells: Array, states: Array, obs: Array) -> None:
    for lane in range(len(states)):
        cell, speeds = divmod(np.uint64(states[lane]), np.uint64(_SPEEDS * _SPEEDS))
        vy, vx = divmod(speeds, np.uint64(_SPEEDS))
        obs[0, lane], obs[1, lane] = cells[cell, 0], cells[cell, 1]
        obs[2, lane], obs[3, lane] = np.int64(vy) - _TOP_SPEED, np.int64(vx) - _TOP_SPEED


@kernel
def _fill(grid: Array, cell_at: Array, obs: Array, successor: Array, kind: Array) -> None:
    """Outcome 0 is the action's own, and outcome 1 a slip."""
    for state in range(len(kind)):
        for action in range(9):
            vy = max(-_TOP_SPEED, min(_TOP_SPEED, obs[2, state] + 1 - action // 3))
            vx = max(-_TOP_SPEED, min(_TOP_SPEED, obs[3, state] + action % 3 - 1))
            y, x = obs[0, state] + vy, obs[1, state] + vx
            if 0 <= y < grid.shape[0] and 0 <= x < grid.shape[1] and grid[y, x] != WALL:
                landed = (cell_at[y, x] * _SPEEDS + vy + _TOP_SPEED) * _SPEEDS + vx + _TOP_SPEED
                successor[state, action, 0] = landed
                kind[state, action, 0] = _AT_GOAL if grid[y, x] == GOAL else _ON_ROAD
            else:
                successor[state, action, 0], kind[state, action, 0] = RESTART, _CRASHED
        for action in range(9):
            successor[state, action, 1] = successor[state, _COAST, 0]
            kind[state, action, 1] = 3 + kind[state, _COAST, 0]


class Racetrack(Tabular):
    def __init__(self, grid: Array, slip: float) -> None:
        self.grid = grid
        self._cells = np.argwhere(grid != WALL).copy("C")
        self._cell_at = (np.cumsum(grid != WALL) - 1).reshape(grid.shape)
        shape = (len(self._cells) * _SPEEDS**2, 9, 2)
        successor, kind = np.empty(shape, np.int32), np.empty(shape, np.uint8)
        _fill(grid, self._cell_at, self.observe(np.arange(shape[0])), successor, kind)
        kinds = [
            (p, reward, ends)
            for p in (1 - slip, slip)
            for reward, ends in ((-1, 0), (9, 1), (-11, 0))
        ]
        at_rest = np.pad(np.nonzero(grid == START), ((0, 2), (0, 0)))
        super().__init__(even_table(successor, kind, kinds, self.locate(at_rest)))
        low = np.array([0, 0, -_TOP_SPEED, -_TOP_SPEED])
        high = np.array([grid.shape[0] - 1, grid.shape[1] - 1, _TOP_SPEED, _TOP_SPEED])
        self.spec = replace(
            self.spec,
            observation_space=spaces.Box(low, high, dtype=np.int32),
            state_field=Field("state", (4,), "int32"),
            track=tuple("".join(map(str, row)) for row in grid.tolist()),
        )

    def observe(self, states: Array) -> Array:
        obs = np.empty((4, len(states)), np.int32)
        _observe(self._cells, states, obs)
        return obs

    def locate(self, obs: Array) -> Array:
        states = np.empty(obs.shape[1], np.int64)
        _locate(self._cell_at, np.ascontiguousarray(obs, np.int32), states)
        return states

    @property
    def is_large(self) -> bool:  # type: ignore[override]
        return len(self.states) >= _MANY_STATES

    def is_state(self, obs: Array) -> bool:
        return (
            obs.clip(-(2**31), 2**31 - 1).astype(np.int32) in self.spec.observation_space
            and self.grid[obs[0], obs[1]] != WALL
        )
