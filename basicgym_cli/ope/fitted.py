"""What the models say of each logged row, for estimators outside this package."""

import functools
from collections.abc import Sequence

import numpy as np

from basicgym_cli.core.errors import UsageError, refuse_unknown
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.estimators.contract import Needs, Steps
from basicgym_cli.ope.marginal import Marginal
from basicgym_cli.ope.models.contract import QValues
from basicgym_cli.ope.repeatable import repeatable
from basicgym_cli.ope.sources import Options, Sources


class Fitted:
    """One target's values for each row, as `evaluate` uses them. They are fitted when first read.

    `q`, `v` and `all_actions` are cross-fitted: they come from a model of other episodes.
    """

    def __init__(self, sources: Sources, target: str) -> None:
        self._sources, self._target = sources, target

    def _require(self, needs: Needs, what: str) -> None:
        for need, reason in self._sources.obstacles(self._target).items():
            if need & needs:
                raise UsageError(f"target {self._target} has no {what}, because {reason}")

    @functools.cached_property
    def _values(self) -> list[QValues]:
        self._require(Needs.MODEL, "fitted Q")
        with repeatable():
            model = self._sources.models.fit(self._target)
            return [model.values(episodes) for episodes in self._sources.logs.chunks()]

    @functools.cached_property
    def _marginal(self) -> list[Marginal]:
        self._require(Needs.WEIGHTS | Needs.MARGINAL | Needs.MARKOV, "marginal weights")
        with repeatable():
            weights = self._sources.weights(self._target)
            return [Steps(episodes, weights).marginal for episodes in self._sources.logs.chunks()]

    @functools.cached_property
    def q(self) -> Array:
        """The discounted return to expect from the logged action, if the target acts after it."""
        return np.concatenate([part.q for part in self._values])

    @functools.cached_property
    def v(self) -> Array:
        """The mean of Q over the target's actions."""
        return np.concatenate([part.v for part in self._values])

    @functools.cached_property
    def all_actions(self) -> Array | None:
        """Q as (row, action). None if actions are continuous."""
        parts = [part.all_actions for part in self._values if part.all_actions is not None]
        return np.concatenate(parts) if parts else None

    @functools.cached_property
    def ratio(self) -> Array:
        """The target's chance of the row's state and action at its step, over the behaviour's."""
        return np.concatenate([part.ratio() for part in self._marginal])

    @functools.cached_property
    def state_ratio(self) -> Array:
        """`ratio` for the state alone."""
        return np.concatenate([part.state_ratio() for part in self._marginal])


def fitted(dataset: Reader, targets: Sequence[str]) -> dict[str, Fitted]:
    """By target. The targets share what can be fitted once."""
    refuse_unknown("target", targets, dataset.metadata.targets)
    sources = Sources(dataset, Options())
    return {target: Fitted(sources, target) for target in targets}
