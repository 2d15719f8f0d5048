"""Steps are recorded in time order and read back in episode order."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from basicgym_cli.core.contracts import Step
from basicgym_cli.core.spaces import Field
from basicgym_cli.core.types import Observation, Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel

# Per episode: its steps, the steps for which its lane stayed in the batch, and how it ended.
LENGTH, STAY, TERMINATED, TRUNCATED = range(4)
_LARGE = 1 << 20  # values in a buffer
_STAGGER = 16  # a power-of-two stride would map every step to the same cache sets


@kernel
def _trace(lengths: Array, stays: Array, cursors: Array, positions: Array, steps: Array) -> None:
    """Where each row lies on the tape. Lanes keep their order, so a step is read left to right."""
    row = 0
    for episode in range(len(lengths)):
        found, numbers = positions[row:], steps[row:]
        for t in range(lengths[episode]):
            found[t], numbers[t] = cursors[t], t
        for t in range(stays[episode]):
            cursors[t] += 1
        row += lengths[episode]


@kernel
def _discounted_sums(
    lengths: Array, stays: Array, cursors: Array, values: Array, gamma: float, sums: Array
) -> None:
    for episode in range(len(lengths)):
        total = 0.0
        for t in range(lengths[episode] - 1, -1, -1):
            total = values[cursors[t]] + gamma * total
        sums[episode] = total
        for t in range(stays[episode]):
            cursors[t] += 1


@kernel
def _gather(buffer: Array, positions: Array, out: Array) -> None:
    for i in range(len(out)):
        source, target = buffer[i], out[i]
        for row in range(len(positions)):
            target[row] = source[positions[row]]


def _empty(field: Field, rows: int) -> Array:
    if field.dtype == "object":
        return np.empty((1, rows), object)
    # Arrow's pool keeps these long-lived blocks out of the heap that each step's arrays recycle.
    memory = np.frombuffer(pa.allocate_buffer(rows * field.nbytes), field.dtype)
    if field.is_tensor:  # a row's values stay together, as they do in the file
        return memory.reshape(rows, field.size).T
    return memory.reshape(field.size, rows)


def _take(field: Field, buffer: Array, positions: Array) -> Array:
    if field.is_tensor:
        return buffer.T.take(positions, axis=0).T
    # The kernel is faster by a third, which a small run would lose again by compiling it.
    if buffer.size < _LARGE or field.dtype not in ("float32", "float64", "int32", "int64"):
        return buffer.take(positions, axis=1, mode="wrap")
    out = np.empty((len(buffer), len(positions)), buffer.dtype)
    _gather(buffer, positions, out)
    return out


class Tape:
    """Keeps the given fields of one batch. Its memory is reused by the next."""

    def __init__(self, fields: Sequence[Field], capacity: int = 0) -> None:
        self.fields = fields
        self.names = [field.name for field in fields]
        self._observed = sum(name.startswith("obs") for name in self.names)  # these come first
        self._buffers = [_empty(field, capacity) for field in fields]
        self._capacity = capacity

    def begin(self, obs: Observation) -> None:
        """Start a batch, with its first observations."""
        self._first_obs, self._used = obs, 0
        self._starts: list[int] = []

    def _grow(self, needed: int) -> None:
        self._capacity = 2 * needed
        for i, (field, old) in enumerate(zip(self.fields, self._buffers, strict=True)):
            self._buffers[i] = _empty(field, self._capacity)
            self._buffers[i][:, : old.shape[1]] = old

    def add(self, step: Step, **values: Array | None) -> None:
        """Record a step. `values` has the tape's fields that `step` does not."""
        start, lanes = self._used, len(step.reward)
        if start + lanes > self._capacity:
            self._grow(start + lanes)
        self._starts.append(start)
        self._used = start + lanes + (_STAGGER if lanes >= 128 else 0)
        values.update(reward=step.reward, expected_reward=step.expected_reward, info=step.info)
        span = (slice(None), slice(start, start + lanes))
        for i, buffer in enumerate(self._buffers):
            buffer[span] = step.obs[i] if i < self._observed else values[self.names[i]]

    def finish(self, ends: Array) -> None:
        """End the batch. `ends` has the rows LENGTH, STAY, TERMINATED and TRUNCATED, by episode."""
        self._ends, self._read = ends, 0
        self._cursors = np.array(self._starts)
        self.lengths: Array = ends[LENGTH]

    def discounted_sums(self, gamma: float, field: int = 0) -> Array:
        """Each episode's discounted sum of one of the tape's fields."""
        sums = np.empty(len(self.lengths))
        cursors, values = self._cursors.copy(), self._buffers[field][0]
        _discounted_sums(self.lengths, self._ends[STAY], cursors, values, gamma, sums)
        return sums

    def read(self, episodes: range) -> tuple[Rows, Array]:
        """The rows and lengths of the next lanes, which ran these episodes. Call it in order."""
        lanes = slice(self._read, self._read + len(episodes))
        self._read = lanes.stop
        lengths, stays, terminated, truncated = self._ends[:, lanes]
        stops = lengths.cumsum()
        positions, steps = np.empty(stops[-1], np.uint32), np.empty(stops[-1], np.int32)
        _trace(lengths, stays, self._cursors, positions, steps)
        flags = np.zeros((2, len(steps)), np.bool_)
        flags[0, stops - 1], flags[1, stops - 1] = terminated, truncated
        rows = {
            "episode": np.arange(episodes.start, episodes.stop).repeat(lengths),
            "step": steps,
            "terminated": flags[0],
            "truncated": flags[1],
        }
        for i, field in enumerate(self.fields):
            values = _take(field, self._buffers[i], positions)
            if i < self._observed:  # the tape holds what each step returned
                rows[f"next_{field.name}"], values = values, np.empty_like(values)
                values[:, 1:] = rows[f"next_{field.name}"][:, :-1]
                values[:, stops - lengths] = self._first_obs[i][:, lanes]
                rows[field.name] = values
            else:
                rows[field.name] = values if field.shape else values[0]
        return rows, lengths
