"""Ways to average an estimator's terms over episodes, a chunk at a time."""

import math
from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.moments import Moments
from basicgym_cli.ope.intervals import Sampled, jackknife_variance

_MOST_GROUPS, _FEWEST_GROUPS, _CELLS = 1024, 20, 1 << 18


class Terms(NamedTuple):
    """Each episode's  base + sum_t w_t x_t."""

    lengths: Array  # per episode, its number of terms
    base: Array  # per episode
    log_weights: Array  # per term
    x: Array  # per term


class Share(NamedTuple):
    """An estimate from one chunk. If `shared`, every chunk has the same error."""

    episodes: int
    found: Sampled
    shared: bool = False


class Pooled:
    """The mean of the chunks' own estimates."""

    def __init__(self, episodes: int, longest: int) -> None:
        self._parts: list[Share] = []

    def add(self, part: Share) -> None:
        self._parts.append(part)

    def result(self) -> Sampled:
        sizes = np.array([part.episodes for part in self._parts])
        values, variances, freedoms = np.array([part.found for part in self._parts]).T
        shares = sizes / sizes.sum()
        if self._parts[0].shared:
            return Sampled(float(shares @ values), float(shares @ variances), int(freedoms[0]))
        return Sampled(float(shares @ values), float(shares**2 @ variances), int(freedoms.sum()))


class Mean:
    """The plain mean over episodes, with the weights as they are."""

    def __init__(self, episodes: int, longest: int) -> None:
        self._parts: list[Moments] = []

    def add(self, terms: Terms) -> None:
        weighted = np.exp(terms.log_weights) * terms.x
        self._parts.append(
            Moments.of(
                terms.base + np.add.reduceat(weighted, terms.lengths.cumsum() - terms.lengths)
            )
        )

    def result(self) -> Sampled:
        if not all(math.isfinite(part.squares) for part in self._parts):
            return Sampled(math.nan)
        total = Moments.pooled(self._parts)
        n = total.n
        return Sampled(total.mean, total.squares / n / max(n - 1, 1), n - 1)


@kernel
def _largest_by_step(lengths: Array, log_weights: Array, top: Array) -> None:
    row = 0
    for length in lengths:
        own = log_weights[row:]
        for t in range(length):
            top[t] = own[t] if own[t] > top[t] else top[t]
        row += length


@kernel
def _relative(lengths: Array, log_weights: Array, top: Array, out: Array) -> None:
    row = 0
    for length in lengths:
        for t in range(length):
            out[row + t] = log_weights[row + t] - top[t]
        row += length


@kernel
def _add_by_group(lengths: Array, weights: Array, x: Array, first: int, sums: Array) -> None:
    row = 0
    for episode in range(len(lengths)):
        group, weight = (first + episode) % sums.shape[1], 0.0
        for t in range(lengths[episode]):
            weight = weights[row + t]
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
    """Each weight is divided by the mean weight at its step.

    An episode that has ended keeps its last weight in the means of later steps.

    Sums are kept per step and per group of episodes, each step's relative to its largest weight.
    So nothing underflows, and one pass gives both the estimate and its jackknife over groups.
    """

    def __init__(self, episodes: int, longest: int) -> None:
        groups = min(episodes, _MOST_GROUPS, max(_FEWEST_GROUPS, _CELLS // longest))
        self._top: Array = np.empty(0)
        self._sums: Array = np.zeros((3, groups, 0))  # of w x, of w, and of w where an episode ends
        self._bases = np.zeros((2, groups))  # their sums and counts
        self._seen = 0

    def add(self, terms: Terms) -> None:
        if (more := int(terms.lengths.max()) - len(self._top)) > 0:
            self._top = np.append(self._top, np.full(more, -1e300))
            self._sums = np.pad(self._sums, [(0, 0), (0, 0), (0, more)])
        top, groups = self._top.copy(), self._sums.shape[1]
        _largest_by_step(terms.lengths, terms.log_weights, top)
        self._sums *= np.exp(self._top - top)
        self._top = top
        weights = np.empty(len(terms.x))
        _relative(terms.lengths, terms.log_weights, top, weights)
        _add_by_group(terms.lengths, np.exp(weights, out=weights), terms.x, self._seen, self._sums)
        group = (self._seen + np.arange(len(terms.base))) % groups
        self._bases += np.bincount(group, terms.base, groups), np.bincount(group, minlength=groups)
        self._seen += len(terms.base)

    def _partial_values(self, sums: Array, bases: Array) -> Array:
        """Along the last axis: the estimate from the bases alone, then with each step more."""
        weighted, running, ending = sums
        ended = np.logaddexp.accumulate(np.log(ending[..., :-1]) + self._top[:-1], axis=-1)
        total = running.copy()
        total[..., 1:] += np.exp(ended - self._top[1:])
        means = np.divide(weighted, total, out=np.zeros_like(total), where=total > 0)
        base = np.asarray(bases[0] / bases[1])[..., None]
        return np.concatenate([base, base + means.cumsum(axis=-1)], axis=-1)

    def _whole(self) -> Array:
        return self._partial_values(self._sums.sum(axis=1), self._bases.sum(axis=1))

    def _left_out(self) -> Array:
        """`_whole` without each group."""
        others = np.array([_without_each(part) for part in self._sums])
        return self._partial_values(others, _without_each(self._bases.T).T)

    def result(self) -> Sampled:
        if not self._sums[1].any():
            return Sampled(math.nan)
        left_out = self._left_out()[:, -1]
        return Sampled(float(self._whole()[-1]), jackknife_variance(left_out), len(left_out) - 1)
