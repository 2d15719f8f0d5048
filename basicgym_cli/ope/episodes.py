"""Logged episodes in memory, a bounded chunk at a time."""

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel

_CHUNK_ROWS, _CHUNK_BYTES = 1 << 20, 96 << 20


@kernel
def _running_sums(values: Array, steps: Array) -> None:
    for row in range(1, len(values)):
        if steps[row]:
            values[row] += values[row - 1]


class Episodes:
    """Reads each field of `dataset` when it is first asked for."""

    def __init__(self, dataset: Reader) -> None:
        self.dataset = dataset
        self.gamma: float = dataset.manifest["config"]["gamma"]
        self.step, self.reward = self.read(["step", "reward"])
        self.first = np.flatnonzero(self.step == 0)
        self.lengths = np.diff(self.first, append=len(self.step))
        self.last = self.first + self.lengths - 1

    def read(self, names: Sequence[str]) -> list[Array]:
        return list(self.dataset.to_numpy(names).values())

    @functools.cached_property
    def discount(self) -> Array:
        return (self.gamma ** np.arange(self.lengths.max())).take(self.step)

    @functools.cached_property
    def returns(self) -> Array:
        """Per episode, discounted."""
        return self.sums(self.discount * self.reward)

    @functools.cached_property
    def obs(self) -> list[Array]:
        return self.read([field.name for field in self.dataset.obs_fields])

    @functools.cached_property
    def action(self) -> Array:
        return self.read(["action"])[0]

    @functools.cached_property
    def _log_pscore(self) -> Array:
        return np.log(self.read(["pscore"])[0])

    def log_weights(self, target: str) -> Array:
        """Per row, the log of the product of target over behaviour pscores up to that step."""
        with np.errstate(divide="ignore"):
            logs = np.log(self.read([f"pscore_{target}"])[0]) - self._log_pscore
        _running_sums(logs, self.step)
        return logs

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self.first)


def chunks(dataset: Reader) -> Iterator[Episodes]:
    """Equal runs of episodes. They do not depend on the files, so neither do the estimates."""
    size = row_bytes([*dataset.obs_fields]) + 32 * dataset.actions.size + 64
    rows = dataset.n_episodes * dataset.manifest["summary"]["length"]["mean"]
    count = max(
        1, min(math.ceil(rows / min(_CHUNK_ROWS, _CHUNK_BYTES / size)), dataset.n_episodes // 2)
    )
    numbers = dataset.episode_numbers
    for index in range(count):
        part = numbers[index * len(numbers) // count : (index + 1) * len(numbers) // count]
        yield Episodes(dataset.select(part) if count > 1 else dataset)
