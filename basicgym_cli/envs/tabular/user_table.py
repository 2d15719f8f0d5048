"""`env: {id: table}`: the user's own MDP, from an .npz file."""

import difflib
import math
import zipfile
from dataclasses import replace
from typing import Literal

import numpy as np

from basicgym_cli.core import limits
from basicgym_cli.core.array_file import StoredArray, reading, refuse_unless_one
from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.core.params import key
from basicgym_cli.envs.params import NativeParams
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import Table, listed_table, reachable
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.usercode.loader import Loader

_ARRAYS = "transitions (S, A, S), rewards (S, A) or (S, A, S), start (S) and terminal (S, optional)"


class UserTableParams(NativeParams):
    """Your own table of transitions and rewards."""

    id: Literal["table"] = key("The env's id.")
    path: str = key("An .npz file with transitions, rewards, start and, if you like, terminal.")

    def native(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        with under("path"):
            path = loader.file(self.path)
            with reading(path, "numpy.savez"), zipfile.ZipFile(path) as archive:
                file = _TableFile(archive)
                masked = self.action_mask and (file.has_mask or not self.wrappers)
                table = file.table(masked)
        env = Tabular(table, masked=masked)
        env.is_large = True
        env.states, can_end = reachable(env.table)
        if not (can_end or request.max_steps or self.wrappers):
            raise ConfigError(
                f"no episode of {path.name} can reach a terminal state; set max_steps, "
                "or mark the states that end an episode in the array `terminal`"
            )
        env.spec = replace(env.spec, fixed_length=not can_end)
        return env


class _TableFile:
    """The dense arrays are never held whole, so memory follows the possible transitions."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
        self.has_mask = "action_mask" in self._names
        self._transitions = self._open("transitions")
        shape = self._transitions.shape
        if len(shape) != 3 or shape[0] != shape[2] or 0 in shape:
            action_first = len(shape) == 3 and shape[1] == shape[2]
            hint = "; if the action comes first, save .transpose(1, 0, 2)" * action_first
            raise ConfigError(f"transitions has shape {shape}, not (S, A, S){hint}")
        self._n_states, self._n_actions = self._pairs = shape[:2]
        if math.prod(self._pairs) > limits.TABLE_TRANSITIONS:
            raise ConfigError(f"a table has at most {limits.TABLE_TRANSITIONS:,} transitions")

    def _open(self, name: str, *shapes: tuple[int, ...]) -> StoredArray:
        if name not in self._names:
            found = ", ".join(self._names) or "none"
            raise ConfigError(f"there is no array {name!r}, only: {found}. A table has {_ARRAYS}")
        array = StoredArray(name, self._archive.open(f"{name}.npy"))
        if shapes and array.shape not in shapes:
            allowed = " or ".join(map(str, shapes))
            raise ConfigError(f"{name} has shape {array.shape}, not {allowed}")
        return array

    def _is_terminal(self) -> Array:
        """From a flag for each state, or from a list of states."""
        is_terminal = np.zeros(self._n_states, np.bool_)
        if "terminal" not in self._names:
            lower = {name.lower(): name for name in self._names}
            for meant in difflib.get_close_matches("terminal", lower, n=1):
                raise ConfigError(f"if {lower[meant]!r} marks the ends, name it 'terminal'")
            return is_terminal
        array = self._open("terminal")
        is_flags = array.dtype.kind == "b"
        if len(array.shape) > 1 or array.size > self._n_states or is_flags:
            array = self._open("terminal", (self._n_states,))
        values = array.whole(lowest=0).ravel()
        if len(values) == self._n_states and np.isin(values, (0, 1)).all():
            return values == 1
        if len(bad := np.flatnonzero((values % 1 != 0) | (values >= self._n_states))):
            raise ConfigError(
                f"{array.entry(bad[0])} is {values[bad[0]]:g}; "
                f"give a flag for each state, or states below {self._n_states}"
            )
        if len(np.unique(values)) < len(values):
            raise ConfigError(
                f"terminal is neither {self._n_states} flags nor a list of different states"
            )
        is_terminal[values.astype(np.int64)] = True
        return is_terminal

    def _start(self, is_terminal: Array) -> Array:
        start = self._open("start", (self._n_states,)).whole(lowest=0)
        total = math.fsum(start)
        refuse_unless_one("start", np.array(total))
        if len(bad := np.flatnonzero(is_terminal & (start > 0))):
            raise ConfigError(
                f"start[{bad[0]}] is {start[bad[0]]:g}, but that state is terminal, "
                "so the episode would have no step"
            )
        return start / total

    def _legal(self, is_terminal: Array) -> Array:
        legal = self._open("action_mask", self._pairs).whole(lowest=0) > 0
        if len(bad := np.flatnonzero(~legal.any(axis=1) & ~is_terminal)):
            raise ConfigError(f"action_mask[{bad[0]}] allows no action")
        return legal

    def table(self, masked: bool) -> Table:
        rewards = self._open("rewards", self._pairs, self._transitions.shape)
        is_terminal = self._is_terminal()
        start = self._start(is_terminal)
        legal = self._legal(is_terminal) if masked else np.ones(self._pairs, np.bool_)
        used = legal & ~is_terminal[:, None]

        index, chance = self._transitions.positive(limits.TABLE_TRANSITIONS)
        is_used = used.ravel()[index // self._n_states]
        index, chance = index[is_used], chance[is_used]
        pair, successor = np.divmod(index, self._n_states)
        totals = np.bincount(pair, chance, used.size)
        refuse_unless_one("transitions", totals.reshape(self._pairs), used)
        reward = rewards.take(pair if rewards.shape == self._pairs else index)
        kinds = np.column_stack([chance / totals[pair], reward, is_terminal[successor]])

        # Whatever the file has for a terminal state, each of its actions stays there.
        counts = np.bincount(pair, minlength=used.size).reshape(self._pairs)
        counts[is_terminal] = 1
        idle = np.flatnonzero(is_terminal.repeat(self._n_actions))
        at = pair.searchsorted(idle)
        successor = np.insert(successor, at, idle // self._n_actions)
        return listed_table(counts, successor, np.insert(kinds, at, (1, 0, 1), axis=0), start)
