"""The six importance-sampling estimators, as two accumulators over one form.

Each is  mean over episodes of  base + sum_t w_t x_t,  with the weights as they are or divided by
their mean at that step:

    estimator      steps      w                  x                                     base
    tis, sntis     one        the episode's      the discounted return                 0
    pdis, snpdis   all        up to step t       gamma^t r_t                           0
    dr, sndr       all        up to step t       gamma^t (r_t - Q_t + gamma V_{t+1})   V_0
"""

import math
from typing import NamedTuple

import numpy as np

from basicgym_cli.core.types import Json
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.intervals import Estimate, jackknife_variance
from basicgym_cli.planning.tally import moments, pooled

_MOST_GROUPS, _FEWEST_GROUPS, _CELLS = 1024, 20, 1 << 18


class Terms(NamedTuple):
    lengths: Array  # per episode
    base: Array
    log_weights: Array  # per step
    x: Array


def whole_episodes(episodes: Episodes, log_weights: Array) -> Terms:
    returns = episodes.sums(episodes.discount * episodes.reward)
    return Terms(
        np.ones_like(episodes.lengths), np.zeros(len(returns)), log_weights[episodes.last], returns
    )


def per_decision(episodes: Episodes, log_weights: Array) -> Terms:
    return Terms(
        episodes.lengths,
        np.zeros(len(episodes.lengths)),
        log_weights,
        episodes.discount * episodes.reward,
    )


def doubly_robust(episodes: Episodes, log_weights: Array, q: Array, v: Array) -> Terms:
    """`q` is the model's value of each logged action, and `v` its mean under the target."""
    following = np.roll(v, -1)
    following[episodes.last] = 0.0
    surprise = episodes.reward - q + episodes.gamma * following
    return Terms(episodes.lengths, v[episodes.first], log_weights, episodes.discount * surprise)


class Plain:
    def __init__(self, episodes: int, longest: int) -> None:
        self._parts: list[Json] = []

    def add(self, terms: Terms) -> None:
        weighted = np.exp(terms.log_weights) * terms.x
        self._parts.append(
            moments(terms.base + np.add.reduceat(weighted, terms.lengths.cumsum() - terms.lengths))
        )

    def estimate(self) -> Estimate:
        if not all(math.isfinite(part["squares"]) for part in self._parts):
            return Estimate(math.nan)
        total = pooled(self._parts)
        n = total["n"]
        return Estimate(total["mean"], total["squares"] / n / max(n - 1, 1), n - 1)


@kernel
def _largest_by_step(lengths: Array, log_weights: Array, top: Array) -> None:
    row = 0
    for length in lengths:
        own = log_weights[row:]
        for t in range(length):
            top[t] = own[t] if own[t] > top[t] else top[t]
        row += length


@kernel
def _add_by_group(
    lengths: Array, log_weights: Array, x: Array, top: Array, first: int, sums: Array
) -> None:
    row = 0
    for episode in range(len(lengths)):
        group, weight = (first + episode) % sums.shape[1], 0.0
        for t in range(lengths[episode]):
            weight = math.exp(log_weights[row + t] - top[t])
            sums[0, group, t] += weight * x[row + t]
            sums[1, group, t] += weight
        sums[2, group, lengths[episode] - 1] += weight
        row += lengths[episode]


def _without_each(values: Array) -> Array:
    """Sums over all groups but one. Subtracting from the total could cancel to nothing."""
    zero = np.zeros_like(values[:1])
    before = np.concatenate([zero, values[:-1]]).cumsum(axis=0)
    after = np.concatenate([values[1:], zero])[::-1].cumsum(axis=0)[::-1]
    return before + after


class SelfNormalised:
    """An episode that has ended keeps its last weight in the means of later steps.

    Sums are kept per step and per group of episodes, each step's relative to its largest weight.
    So nothing underflows, and one pass gives both the estimate and its jackknife over groups.
    """

    def __init__(self, episodes: int, longest: int) -> None:
        groups = min(episodes, _MOST_GROUPS, max(_FEWEST_GROUPS, _CELLS // longest))
        self._top = np.full(longest, -1e300)
        self._sums = np.zeros((3, groups, longest))  # of w x, of w, and of w where an episode ends
        self._bases = np.zeros((2, groups))  # their sums and counts
        self._seen = 0

    def add(self, terms: Terms) -> None:
        top, groups = self._top.copy(), self._sums.shape[1]
        _largest_by_step(terms.lengths, terms.log_weights, top)
        self._sums *= np.exp(self._top - top)
        self._top = top
        _add_by_group(terms.lengths, terms.log_weights, terms.x, top, self._seen, self._sums)
        group = (self._seen + np.arange(len(terms.base))) % groups
        self._bases += np.bincount(group, terms.base, groups), np.bincount(group, minlength=groups)
        self._seen += len(terms.base)

    def _value(self, sums: Array, bases: Array) -> Array:
        weighted, running, ending = sums
        ended = np.logaddexp.accumulate(np.log(ending[..., :-1]) + self._top[:-1], axis=-1)
        total = running.copy()
        total[..., 1:] += np.exp(ended - self._top[1:])
        means = np.divide(weighted, total, out=np.zeros_like(total), where=total > 0)
        return bases[0] / bases[1] + means.sum(axis=-1)

    def estimate(self) -> Estimate:
        if not self._sums[1].any():
            return Estimate(math.nan)
        value = float(self._value(self._sums.sum(axis=1), self._bases.sum(axis=1)))
        others = np.array([_without_each(part) for part in self._sums])
        left_out = self._value(others, _without_each(self._bases.T).T)
        return Estimate(value, jackknife_variance(left_out), len(left_out) - 1)
