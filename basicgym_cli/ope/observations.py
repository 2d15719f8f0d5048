"""Logged observations as the models take them: as numbered states, or as short vectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes

_MOST_INPUTS = 64  # wider observations are projected down to this
_MOST_CATEGORIES = 64  # a Discrete has a column for each of its commonest values only
_BLOCK_VALUES = 1 << 22
_LIMIT = 20  # in standard deviations


class States(NamedTuple):
    of_row: Array  # equal observations have equal numbers, from 0
    total: int


def numbered(keys: Array, sort: bool = False) -> tuple[Array, Array]:
    """Each key's place among the distinct ones, and those. It hashes, where np.unique sorts."""
    import pandas as pd  # it loads slowly, and weights alone never need it

    return pd.factorize(keys, sort=sort)


def states(episodes: Episodes) -> States:
    """States are numbered by the first step at which they occur, so a chain's stay in order."""
    hashes = np.zeros(len(episodes.step), np.uint64)
    generator = np.random.default_rng(0)
    for part in episodes.obs:
        # Adding 0 makes one value of 0.0 and -0.0.
        values = part.reshape(len(hashes), -1) + part.dtype.type(0)
        bits = values.view(f"u{values.itemsize}")
        factors = generator.integers(2**64, size=bits.shape[1], dtype=np.uint64) | np.uint64(1)
        for column, factor in zip(bits.T, factors, strict=True):
            hashes = (hashes ^ (hashes >> np.uint64(29)) ^ column) * factor
    number, distinct = numbered(hashes)
    earliest = np.full(len(distinct), episodes.step.max())
    np.minimum.at(earliest, number, episodes.step)
    return States(earliest.argsort(kind="stable").argsort()[number], len(distinct))


def is_table(episodes: Episodes) -> bool:
    """Whether actions are discrete and observations recur so often that they can be counted."""
    dataset = episodes.dataset
    if not dataset.actions.discrete or dataset.metadata.tabular:
        return dataset.actions.discrete
    state, total = episodes.once(states)
    folds_seen_in = np.bincount(
        np.unique(state * episodes.folds + episodes.fold) // episodes.folds, minlength=total
    )
    return bool((folds_seen_in[state] > 1).mean() > 0.9)


class Encoder:
    """Turns observations into standardised float32 vectors of at most 64 numbers.

    Constant components are dropped. The scales come from `sample`.
    """

    def __init__(self, sample: Episodes) -> None:
        self._categories: list[Array | None] = []
        for field, part in zip(sample.dataset.obs_fields, sample.obs, strict=True):
            common = None
            if field.categories:
                values, counts = np.unique(part, return_counts=True)
                common = values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
            self._categories.append(common)
        self._projection: Array | None = None
        self._width = self._flat([part[:1] for part in sample.obs]).shape[1]
        if self._width > _MOST_INPUTS:
            generator = np.random.default_rng(0)
            self._projection = generator.standard_normal((self._width, _MOST_INPUTS))
        raw = np.concatenate([self._flat(block) for block in self._blocks(sample.obs)])
        self._mean, spread = raw.mean(axis=0), raw.std(axis=0)
        self._varies = spread > 1e-9 * np.abs(raw).max(axis=0)
        self._spread = spread[self._varies]
        self.size = len(self._spread)

    def _blocks(self, obs: Sequence[Array]) -> list[list[Array]]:
        rows = max(1, _BLOCK_VALUES // self._width)
        return [[part[i : i + rows] for part in obs] for i in range(0, len(obs[0]), rows)]

    def _flat(self, obs: Sequence[Array]) -> Array:
        parts: list[Array] = [part.reshape(len(part), -1) for part in obs]
        for index, common in enumerate(self._categories):
            if common is not None:
                # A Discrete too large to spell out may at least be ordered.
                ordered = [parts[index]] if len(common) == _MOST_CATEGORIES else []
                parts[index] = np.hstack([parts[index] == common, *ordered])
        flat = np.hstack(parts, dtype=np.float64)
        flat[~np.isfinite(flat)] = 0.0
        return flat if self._projection is None else flat @ self._projection

    def __call__(self, obs: Sequence[Array]) -> Array:
        """`obs` has an array per field, rows first. Gives (row, size)."""
        encoded = [
            ((self._flat(block) - self._mean)[:, self._varies] / self._spread).astype(np.float32)
            for block in self._blocks(obs)
        ]
        return np.ascontiguousarray(np.concatenate(encoded).clip(-_LIMIT, _LIMIT))

    def of(self, episodes: Episodes) -> Array:
        """The chunk's own observations."""
        return episodes.once(self._of)

    def _of(self, episodes: Episodes) -> Array:
        return self(episodes.obs)
