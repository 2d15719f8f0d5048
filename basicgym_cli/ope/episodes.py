"""Logged episodes in memory, a bounded chunk at a time."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel

_CHUNK_ROWS, _CHUNK_BYTES = 1 << 20, 96 << 20
_SAMPLE_ROWS = 250_000
_FOLDS, _FOLDS_IF_LARGE = 10, 3  # large chunks come in numbers, and each adds degrees of freedom


@kernel
def _running_sums(values: Array, steps: Array) -> None:
    for row in range(1, len(values)):
        if steps[row]:
            values[row] += values[row - 1]


class Episodes:
    """Reads any field of `dataset` but the commonest when it is first asked for.

    Episodes are dealt into `folds` in turn. Model k is fitted without fold k, and speaks for it.
    """

    def __init__(self, dataset: Reader) -> None:
        self.dataset = dataset
        self.gamma = dataset.metadata.gamma
        self.step, self.reward, self.action, self.pscore = self.read(
            ["step", "reward", "action", "pscore"]
        )
        self.first = np.flatnonzero(self.step == 0)
        self.lengths = np.diff(self.first, append=len(self.step))
        self.last = self.first + self.lengths - 1
        is_large = len(self.step) > 1.25 * _SAMPLE_ROWS
        self.folds = min(_FOLDS_IF_LARGE if is_large else _FOLDS, len(self.first))
        self._kept: dict[Callable[[Episodes], Any], Any] = {}

    def read(self, names: Sequence[str]) -> list[Array]:
        return list(self.dataset.to_numpy(names).values())

    def once[T](self, compute: Callable[[Episodes], T]) -> T:
        """`compute(self)`, kept for the other targets."""
        if compute not in self._kept:
            self._kept[compute] = compute(self)
        return self._kept[compute]

    def forget(self) -> None:
        """Free what `once` keeps. It refers to this chunk, so it would await a collection."""
        self._kept.clear()

    @functools.cached_property
    def episode(self) -> Array:
        """Per row, its episode's place in this chunk."""
        return np.arange(len(self.first), dtype=np.int32).repeat(self.lengths)

    @functools.cached_property
    def fold(self) -> Array:
        """Per row."""
        return self.episode % self.folds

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

    def parameters(self, target: str) -> dict[str, Array]:
        """The stored columns that describe a target's distribution at each row."""
        names = self.dataset.metadata.families[target].parameters
        return self.dataset.to_numpy([f"{name}_{target}" for name in names])

    def distribution(self, target: str) -> Distribution:
        """With one lane per row."""
        return self.dataset.distribution(target, self.parameters(target))

    def rows_by_step(self) -> list[Array]:
        step = self.step.astype(np.min_scalar_type(self.lengths.max()))  # narrow keys sort faster
        return np.split(step.argsort(kind="stable"), np.bincount(self.step).cumsum()[:-1])

    def sums(self, values: Array) -> Array:
        """Per episode."""
        return np.add.reduceat(values, self.first)

    def running_sums(self, values: Array) -> Array:
        """Per row, the sum over its episode so far."""
        sums = values.astype(np.float64)
        _running_sums(sums, self.step)
        return sums

    def surprises(self, q: Array, v: Array) -> Array:
        """Per row,  r_t - Q_t + gamma V_t+1.  Under the true values its mean is 0."""
        following = np.roll(v, -1)
        following[self.last] = 0.0
        return self.reward - q + self.gamma * following

    def log_weights(self, target: str) -> Array:
        """Per row, the log of the product of the stored pscores' ratios up to that step."""
        (own,) = self.read([f"pscore_{target}"])
        with np.errstate(divide="ignore"):
            return self.running_sums(np.log(own) - np.log(self.pscore))


def _pieces(dataset: Reader, most_rows: int) -> Iterator[Episodes]:
    size = row_bytes([*dataset.obs_fields]) + 32 * dataset.actions.size + 64
    rows = dataset.n_episodes * dataset.metadata.summary.length.mean
    count = math.ceil(rows / min(most_rows, _CHUNK_BYTES / size))
    count = max(1, min(count, dataset.n_episodes // 2))
    numbers = dataset.episode_numbers
    for index in range(count):
        part = numbers[index * len(numbers) // count : (index + 1) * len(numbers) // count]
        episodes = Episodes(dataset.select(part) if count > 1 else dataset)
        yield episodes
        episodes.forget()


class Logs:
    """A dataset as the estimators read it: a bounded `sample` to fit to, then every chunk."""

    def __init__(self, dataset: Reader) -> None:
        self.dataset = dataset

    @functools.cached_property
    def sample(self) -> Episodes:
        """The first episodes; all of a small dataset."""
        return next(_pieces(self.dataset, min(_SAMPLE_ROWS, _CHUNK_ROWS)))

    def chunks(self) -> Iterator[Episodes]:
        """Equal runs of episodes. They do not depend on the files, so neither do the estimates."""
        if self.sample.dataset is self.dataset:
            return iter([self.sample])
        return _pieces(self.dataset, _CHUNK_ROWS)
