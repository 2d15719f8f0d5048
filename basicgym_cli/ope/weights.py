"""Importance weights: where a target's come from, and whether they are light enough to trust."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.policies.distributions.normal import Normal, TruncatedNormal

_ENOUGH_EPISODES, _ENOUGH_SHARE = 100, 0.25

LogPscores = Callable[[Episodes], Array]  # per row, of the logged action


@dataclass(frozen=True)
class Stored:
    """The logarithm of a target's pscore column."""

    column: str

    def __call__(self, episodes: Episodes) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(episodes.read([self.column])[0])


def logged(episodes: Episodes) -> Array:
    """The logarithm of the behaviour's stored pscores."""
    return np.log(episodes.pscore)


@dataclass(frozen=True)
class Kernel:
    """A deterministic target, blurred into a normal that keeps to the bounds if the behaviour does.

    Kallus and Zhou (2018), "Policy evaluation and optimization with continuous treatments".
    """

    target: str
    bandwidth: Array  # the normal's standard deviation, per dimension

    def __call__(self, episodes: Episodes) -> Array:
        center = np.ascontiguousarray(episodes.read([f"center_{self.target}"])[0].T)
        family = Normal if episodes.dataset.logs_unclipped_actions else TruncatedNormal
        blurred = family(episodes.dataset.actions, center, self.bandwidth)
        return blurred.log_prob(np.ascontiguousarray(episodes.action.T))


@dataclass(frozen=True)
class Weights:
    """`bias` says why they may be systematically wrong, however light they are."""

    target: LogPscores
    behavior: LogPscores
    bias: str | None = None

    def log_ratios(self, episodes: Episodes) -> Array:
        """Per row, the log of the target's pscore over the behaviour's."""
        return self.target(episodes) - episodes.once(self.behavior)


class Tail:
    """How unevenly weight is spread over episodes, from the log of each one's last weight."""

    def __init__(self) -> None:
        self._episodes = 0
        self._log_sums = np.full(2, -np.inf)  # of w and of w^2

    def add(self, logs: Array) -> None:
        self._episodes += len(logs)
        if np.isfinite(top := logs.max()):
            relative = np.exp(logs - top)
            sums = np.log([relative.sum(), np.square(relative).sum()]) + top * np.array([1, 2])
            self._log_sums = np.logaddexp(self._log_sums, sums)

    @property
    def effective_sample_size(self) -> float:
        """(sum w)^2 / sum w^2, to ten digits."""
        first, second = self._log_sums
        return float(f"{math.exp(2 * first - second):.10g}") if np.isfinite(first) else 0.0

    def doubt(self) -> str | None:
        """Why an interval from these weights would be too narrow."""
        size = self.effective_sample_size
        if size <= min(_ENOUGH_EPISODES, _ENOUGH_SHARE * self._episodes):
            return "the weights rest on too few effective episodes"
        # Weights average 1, with a relative standard error of under 1 / sqrt(size).
        if abs(self._log_sums[0] - math.log(self._episodes)) > 4 / math.sqrt(size):
            return "the weights average far from 1, as the logs miss much of what it does"
        return None
