"""A dataset as a sequence of episodes."""

import itertools
import numbers
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, KeysView
from typing import Any, Self, SupportsIndex, overload

import numpy as np

from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.dataset.reader import Arrays, Reader
from basicgym_cli.numerics.arrays import Array

_KEPT_BYTES = 512 << 20  # of the row groups that indexing has read


class Episode:
    """One episode. Each key of `to_numpy` is an attribute, with one value per step.

    `episode.obs` and `episode["obs"]` are the same, and `len(episode)` is the number of steps.
    """

    __slots__ = ("_arrays", "_steps")

    def __init__(self, arrays: Arrays, steps: slice) -> None:
        self._arrays, self._steps = arrays, steps

    @property
    def number(self) -> int:
        """Its number in the stored dataset, which `select` takes."""
        return int(self["episode"][0])

    def keys(self) -> KeysView[str]:
        """The names of its fields. `dict(episode)` gives them with their arrays."""
        return self._arrays.keys()

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name][self._steps]

    def __getattr__(self, name: str) -> Array:
        if name not in self._arrays:
            raise AttributeError(f"this episode has no {name!r}. {nearest(name, self._arrays)}")
        return self._arrays[name][self._steps]

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def __len__(self) -> int:
        return self._steps.stop - self._steps.start

    def __dir__(self) -> list[str]:
        return [*self._arrays, "keys", "number"]

    def __reduce__(self) -> tuple[Any, ...]:
        return Episode, (dict(self), slice(0, len(self)))

    def __repr__(self) -> str:
        return f"<Episode {self.number}: {len(self):,} steps, return {self.reward.sum():.6g}>"


class _RecentRows:
    """The row groups last used, so that a loop over indices reads each of them once."""

    def __init__(self) -> None:
        self._groups: OrderedDict[range, Arrays] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def around(self, episode: int, read: Callable[[int], tuple[range, Arrays]]) -> Arrays:
        with self._lock:
            span = next((span for span in reversed(self._groups) if episode in span), None)
            if span is None:
                span, arrays = read(episode)
                self._groups[span], self._bytes = arrays, self._bytes + _size(arrays)
            self._groups.move_to_end(span)
            while self._bytes > _KEPT_BYTES and len(self._groups) > 1:
                self._bytes -= _size(self._groups.popitem(last=False)[1])
            return self._groups[span]

    def __reduce__(self) -> tuple[Any, ...]:
        return _RecentRows, ()


def _size(arrays: Arrays) -> int:
    return sum(values.nbytes for values in arrays.values())


class EpisodeSequence(Reader):
    """Positions count from 0 within a selection. Episodes keep their stored numbers."""

    def __len__(self) -> int:
        return self.n_episodes

    def __iter__(self) -> Iterator[Episode]:
        for arrays in self.batches():
            firsts = map(int, np.flatnonzero(arrays["step"] == 0))
            for start, stop in itertools.pairwise([*firsts, len(arrays["step"])]):
                yield Episode(arrays, slice(start, stop))

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Episode: ...
    @overload
    def __getitem__(self, index: slice | Iterable[Any]) -> Self: ...
    def __getitem__(self, index: Any) -> Episode | Self:
        """The episode at a position. A slice, positions or a boolean mask give a selection."""
        if isinstance(index, str):
            raise UsageError(f"an index is an episode's position; try to_numpy()[{index!r}]")
        if isinstance(index, slice):
            return self.select(index)
        if np.ndim(index) == 0 and isinstance(index, SupportsIndex):
            return self._episode(int(self.episode_numbers[self._position(index.__index__())]))
        positions = np.asarray(index)
        if positions.dtype.kind not in "iu" or not positions.size:
            return self.select(index)
        for outermost in (positions.min(), positions.max()):
            self._position(outermost)
        positions = positions.astype(np.int64) % len(self)
        return self.select(positions if self._chosen is None else self._chosen[positions])

    def _position(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no position {index} among {len(self):,} episodes")
        return index

    def _group_with(self, number: int) -> tuple[range, Arrays]:
        """The episodes of the row group that holds this one, and the selection's rows in it."""
        span, held = next(self.select(number)._row_groups()).episodes(), self._chosen
        nearby = span if held is None else held[slice(*held.searchsorted([span.start, span.stop]))]
        return span, self.select(nearby).to_numpy()

    def _episode(self, number: int) -> Episode:
        if "_recent" not in vars(self):
            self._recent = _RecentRows()
        arrays = self._recent.around(number, self._group_with)
        start, stop = map(int, arrays["episode"].searchsorted([number, number + 1]))
        own = {name: values[start:stop].copy() for name, values in arrays.items()}
        return Episode(own, slice(0, stop - start))

    def __copy__(self) -> Self:
        """A copy may get other episodes or columns, so it starts without the rows kept here."""
        twin = object.__new__(type(self))
        vars(twin).update({key: value for key, value in vars(self).items() if key != "_recent"})
        return twin

    def returns(self, gamma: float = 1.0) -> Array:
        """Each episode's sum of rewards, discounted by `gamma`.

        `dataset[dataset.returns() > 100]` selects the good episodes.
        """

        def sums(arrays: Arrays) -> Array:
            step, reward = arrays["step"], arrays["reward"]
            weighted = reward if gamma == 1 else reward * float(gamma) ** step
            return np.add.reduceat(weighted, np.flatnonzero(step == 0))

        return np.concatenate([np.empty(0), *self.map_batches(sums, ["step", "reward"])])

    def split(self, fraction: float = 0.8, seed: int = 0) -> tuple[Self, Self]:
        """Two selections: `fraction` of the episodes, drawn at random, and the rest.

        The same seed gives the same split on every machine. Nothing is read or copied.
        """
        if not (isinstance(fraction, numbers.Real) and 0 < fraction < 1):
            raise UsageError(f"split takes a fraction between 0 and 1, not {fraction!r}")
        count = round(fraction * len(self))
        if count in (0, len(self)):
            raise UsageError(f"{fraction:g} of {len(self):,} episodes would leave one part empty")
        is_first = np.zeros(len(self), bool)
        # NumPy promises never to change the draws of RandomState.
        is_first[np.random.RandomState(seed).permutation(len(self))[:count]] = True
        return self.select(is_first), self.select(~is_first)
