"""Estimates with 95% intervals."""

import math
from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array

_EXACT_T = {1: 12.706205, 2: 4.302653, 3: 3.182446}


def t_quantile(freedom: int) -> float:
    """Student's 97.5% point, within 0.001, by Fisher's expansion. SciPy loads slowly."""
    series = (1.959964, 2.372271, 2.822499, 2.555850, 1.589534)
    return _EXACT_T.get(freedom) or sum(term / freedom**k for k, term in enumerate(series))


class Estimate(NamedTuple):
    """A value, which is NaN if it is undefined, with its 95% interval or the reason for none."""

    value: float
    low: float | None = None
    high: float | None = None
    why_no_interval: str | None = None


class Sampled(NamedTuple):
    """A value with the variance of its sampling error, and that variance's degrees of freedom."""

    value: float
    variance: float = math.nan
    freedom: int = 0

    def with_interval(self) -> Estimate:
        """The textbook interval, from Student's t."""
        if not (self.freedom and math.isfinite(self.value + self.variance)):
            return Estimate(self.value, why_no_interval="its variance cannot be estimated")
        half = t_quantile(self.freedom) * math.sqrt(self.variance)
        half += 1e-12 * abs(self.value)  # an exact estimate still has rounding errors
        return Estimate(self.value, self.value - half, self.value + half)


def jackknife_variance(leaving_one_out: Array) -> float:
    return float((len(leaving_one_out) - 1) * np.var(leaving_one_out))
