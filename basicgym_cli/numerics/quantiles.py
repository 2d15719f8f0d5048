"""Quantiles of weighted values. They have the same bits on every CPU."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import erf

LEVELS = (np.arange(100) + 0.5) / 100
_SKETCH_POINTS = 1000
_LEAST_STD = 1e-100  # so that a point can stand among normals


class Normals(NamedTuple):
    """A mixture of normals. One with a std of 0 is a point."""

    means: Array
    stds: Array
    weights: Array


def quantiles(values: Array, weights: Array) -> Array:
    """At each of LEVELS, the least value that has this share of the weight at or below it."""
    order = np.argsort(values, kind="stable")
    below = weights[order].cumsum()
    return values[order][below.searchsorted((LEVELS - 1e-11) * below[-1])]


def sketch(sample: Array) -> Array:
    """Evenly spaced order statistics, each of which stands for an equal share of the sample."""
    points = min(len(sample), _SKETCH_POINTS)
    return np.sort(sample)[(2 * np.arange(points) + 1) * len(sample) // (2 * points)]


@kernel
def _bisect(means: Array, rates: Array, weights: Array, levels: Array, ends: Array) -> None:
    low, high, below = ends[0], ends[1], ends[2]
    for _ in range(50):
        for j in range(len(levels)):
            below[j] = 0.5
        for i in range(len(means)):
            for j in range(len(levels)):
                below[j] += 0.5 * weights[i] * erf((0.5 * (low[j] + high[j]) - means[i]) * rates[i])
        for j in range(len(levels)):
            if below[j] < levels[j]:
                low[j] = 0.5 * (low[j] + high[j])
            else:
                high[j] = 0.5 * (low[j] + high[j])


def pooled_quantiles(parts: Sequence[Normals]) -> Array:
    """The quantiles at LEVELS of these mixtures together."""
    means, stds, weights = map(np.concatenate, zip(*parts, strict=True))
    if not stds.any():
        return quantiles(means, weights)
    stds = np.maximum(stds, _LEAST_STD)
    ends = np.zeros((3, len(LEVELS)))
    ends[0], ends[1] = (means - 3 * stds).min(), (means + 3 * stds).max()
    _bisect(means, 1 / (math.sqrt(2) * stds), weights / math.fsum(weights), LEVELS, ends)
    return ends[1]
