"""What an estimator is given, and what it is."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, Protocol

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.intervals import Sampled
from basicgym_cli.ope.marginal import Marginal
from basicgym_cli.ope.models.contract import QModel, QValues
from basicgym_cli.ope.weights import Weights


class Needs(Flag):
    """What an estimator rests on. It is withheld for a target that cannot supply this."""

    WEIGHTS = auto()
    MODEL = auto()
    MARGINAL = auto()  # the marginal weights
    MARKOV = auto()  # a target without memory


@dataclass
class Steps:
    """One target on a chunk of episodes. Each array is computed when an estimator first asks."""

    episodes: Episodes
    weights: Weights | None = None
    model: QModel | None = None

    @functools.cached_property
    def log_ratios(self) -> Array:
        """Per row, the log of the target's pscore over the behaviour's."""
        assert self.weights, "the estimator must declare Needs.WEIGHTS"
        return self.weights.log_ratios(self.episodes)

    @functools.cached_property
    def marginal(self) -> Marginal:
        return Marginal(self.episodes, self.log_ratios)

    @functools.cached_property
    def log_weights(self) -> Array:
        """Per row, log w_t: w_t is the product of target over behaviour pscores up to that step."""
        return self.episodes.running_sums(self.log_ratios)

    @functools.cached_property
    def values(self) -> QValues:
        """The cross-fitted Q_t and V_t of each row."""
        assert self.model, "the estimator must declare Needs.MODEL"
        return self.model.values(self.episodes)


class Average[Part](Protocol):
    """Combines what an estimator found in each chunk, in memory that does not grow with them."""

    def add(self, part: Part) -> None: ...

    def result(self) -> Sampled: ...


@dataclass(frozen=True)
class Estimator[Part]:
    """`formula` turns a chunk's arrays into its part of the estimate.

    `average` is built from the number of episodes and the length of the longest.
    """

    formula: Callable[[Steps], Part]
    average: Callable[[int, int], Average[Part]]
    needs: Needs


AnyEstimator = Estimator[Any]
