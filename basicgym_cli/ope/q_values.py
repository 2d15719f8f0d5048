"""What a cross-fitted Q model says of logged rows, and the direct method on top of it."""

from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.intervals import Estimate, jackknife_variance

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


class QValues(NamedTuple):
    q: Array  # of the logged action
    v: Array  # its mean under the target
    all_actions: Array | None  # (row, action), when discrete
    start_values: Array  # (episode, model): v at the first step, by every model

    @classmethod
    def discrete(
        cls, all_actions: Array, action: Array, probs: Array, start_values: Array
    ) -> "QValues":
        taken = all_actions[np.arange(len(action)), action]
        return cls(taken, np.einsum("ra,ra->r", all_actions, probs), all_actions, start_values)


class Direct:
    """dm: the mean of V at the first step.

    The models that leave out one fold each are also a jackknife, so the variance includes the
    error of the fit. It cannot include the bias of a regression that has the wrong form.
    """

    def __init__(self) -> None:
        self._parts: list[tuple[int, Estimate]] = []

    def add(self, start_values: Array) -> None:
        episodes, models = start_values.shape
        own = np.arange(episodes)[:, None] % models == np.arange(models)
        variance = jackknife_variance(start_values.mean(axis=0, where=~own))
        self._parts.append(
            (episodes, Estimate(float(start_values[own].mean()), variance, models - 1))
        )

    def estimate(self) -> Estimate:
        total = sum(n for n, _ in self._parts)
        return Estimate(
            sum(n / total * part.value for n, part in self._parts),
            sum((n / total) ** 2 * part.variance for n, part in self._parts),
            sum(part.freedom for _, part in self._parts),
        )
