"""What a model of Q is, and what it says of logged rows."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.intervals import jackknife_variance

_FOLDS = 10


class Folds:
    """Model k is fitted without the episodes of fold k, and speaks for those alone."""

    def __init__(self, episodes: Episodes) -> None:
        self.count = min(_FOLDS, len(episodes.lengths))
        self.of_episode = np.arange(len(episodes.lengths)) % self.count
        self.of_row = self.of_episode.repeat(episodes.lengths)
        self._by_step = episodes.step.argsort(kind="stable")
        self._edges = np.append(0, np.bincount(episodes.step).cumsum())

    def rows_at(self, step: int) -> Array:
        return (
            self._by_step[self._edges[step] : self._edges[step + 1]]
            if step + 1 < len(self._edges)
            else self._by_step[:0]
        )


def uncertainty(start_values: Array) -> tuple[float, int]:
    """From V_0 as (episode, model). The models that each leave out a fold are a jackknife."""
    episodes, models = start_values.shape
    own = np.arange(episodes)[:, None] % models == np.arange(models)
    return jackknife_variance(start_values.mean(axis=0, where=~own)), models - 1


class QValues(NamedTuple):
    """Per row, from a model that was fitted without the row's episode."""

    q: Array  # of the logged action
    v: Array  # its mean under the target
    all_actions: Array | None  # (row, action), when discrete
    uncertainty: tuple[float, int]  # the variance of the mean of V_0, and its degrees of freedom

    @classmethod
    def discrete(
        cls, all_actions: Array, action: Array, probs: Array, start_values: Array
    ) -> "QValues":
        taken = all_actions[np.arange(len(action)), action]
        return cls(
            taken, np.einsum("ra,ra->r", all_actions, probs), all_actions, uncertainty(start_values)
        )


class QModel(Protocol):
    def values(self, episodes: Episodes, target: str) -> QValues:
        """The target's values on a chunk of the dataset that the model was fitted to."""


class ChunkModel(Protocol):
    def values(self, target: str) -> QValues: ...


class PerChunk:
    """A model that is cheap enough to fit anew to each chunk."""

    def __init__(self, fit: Callable[[Episodes], ChunkModel]) -> None:
        self._fit = fit
        self._latest: tuple[Episodes, ChunkModel] | None = None

    def values(self, episodes: Episodes, target: str) -> QValues:
        if self._latest is None or self._latest[0] is not episodes:
            self._latest = episodes, self._fit(episodes)
        return self._latest[1].values(target)
