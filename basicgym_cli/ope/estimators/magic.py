"""A blend of the model and the weights, which trusts the weights for as many steps as pays."""

import functools

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.estimators.averages import SelfNormalised
from basicgym_cli.ope.intervals import Sampled, jackknife_variance

_RESAMPLES, _MOST_CUTS = 200, 12


def best_blend(errors: Array) -> Array:
    """The x >= 0 that sums to 1 and minimises  |errors x|^2."""
    from scipy.optimize import nnls

    # With one more equation, sum x = 1, the non-negative solution is a multiple of the answer.
    matrix = np.vstack([errors / (np.abs(errors).max() or 1.0), np.ones(errors.shape[1])])
    x = nnls(matrix, np.append(np.zeros(len(errors)), 1.0), maxiter=1000)[0]
    return x / x.sum()


@functools.lru_cache(maxsize=4)
def _resample_counts(groups: int) -> Array:
    """(resample, group): how often each group is drawn."""
    chances = np.full(groups, 1 / groups)
    return np.random.default_rng(0).multinomial(groups, chances, _RESAMPLES).astype(np.float64)


class Magic(SelfNormalised):
    """magic:  sum_j x_j g_j,  where g_j is sndr up to step j and the model after it; g_-1 is dm.

    x lies on the simplex and minimises  x'(covariance + b b')x.  The bias b_j is g_j's distance
    from a 90% bootstrap interval of sndr. The variance is sndr's, plus the square of the distance
    from sndr. Thomas and Brunskill (2016), "Data-efficient off-policy policy evaluation for
    reinforcement learning".
    """

    def _resampled(self) -> Array:
        """sndr on bootstrap samples of the groups of episodes."""
        groups, steps = self._sums.shape[1:]
        blocks = np.array_split(_resample_counts(groups), min(_RESAMPLES, 1 + steps // 500))
        return np.concatenate(
            [self._partial_values(n @ self._sums, self._bases @ n.T)[:, -1].copy() for n in blocks]
        )

    def result(self) -> Sampled:
        if not self._sums[1].any():
            return Sampled(np.nan)
        steps, groups = self._sums.shape[2], self._sums.shape[1]
        cuts = np.unique(np.append(0, np.geomspace(1, steps, _MOST_CUTS).round().astype(int)))
        whole, left_out = self._whole()[cuts], self._left_out()[:, cuts]
        if not (np.isfinite(whole).all() and np.isfinite(left_out).all()):
            return Sampled(np.nan)
        bias = whole - whole.clip(*np.quantile(self._resampled(), [0.05, 0.95]))
        # The jackknife's covariance is spread' spread.
        spread = (left_out - left_out.mean(axis=0)) * np.sqrt((groups - 1) / groups)
        value = float(best_blend(np.vstack([spread, bias])) @ whole)
        variance = jackknife_variance(left_out[:, -1]) + (value - whole[-1]) ** 2
        return Sampled(value, float(variance), groups - 1)
