"""Searches for a batch's statistic that an average over a few lanes does not show."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import permutations

import numpy as np

from basicgym_cli.numerics.arrays import Array

_FEW_NOISES, _MOST_NOISES = 8, 60
_SURE = 30  # noises with gaps of one sign, which chance does not reach
_SURE_ERRORS = 8.0

# The results by column, each (component, lane), for these moves under the noise of this number.
Stepper = Callable[[Array, int], dict[str, Array]]


def _one_sided(
    pairs: Iterator[tuple[dict[str, Array], dict[str, Array]]], own: Array
) -> str | None:
    """A column whose `own` lanes differ in one direction only, between the two of each pair."""
    counts: dict[str, Array] = {}  # the noises with a rise, and with a fall, per component
    for noise, (alone, beside) in enumerate(pairs, 1):
        for column, values in alone.items():
            gaps = (beside[column] - values)[:, own]
            rounding = 1e-5 * np.abs(values).max(axis=1, keepdims=True) + 1e-6
            seen = np.array([gaps > rounding, gaps < -rounding]).any(axis=2)
            counts[column] = counts.get(column, 0) + seen
        leads = {name: (n.max(axis=0) * (n.min(axis=0) == 0)).max() for name, n in counts.items()}
        if max(leads.values()) >= _SURE:
            return max(leads, key=leads.__getitem__)
        if noise >= _FEW_NOISES and not any(leads.values()):
            break
    return None


def mixed_column(step: Stepper, points: Sequence[int], lanes: int) -> str | None:
    """What touches few lanes, such as a clip at the batch's 99th percentile.

    Beside another move, those lanes always go the same way. Draws that are merely shifted send
    them both ways.
    """
    copies = cache(lambda point, noise: step(np.full(lanes, point), noise))
    for own in (np.arange(lanes) % 2 == 0, np.arange(lanes) == 0):
        for point, other in permutations(points, 2):
            mixed = np.where(own, point, other)
            pairs = ((copies(point, noise), step(mixed, noise)) for noise in range(_MOST_NOISES))
            if column := _one_sided(pairs, own):
                return column
    return None


def crowded_column(step: Stepper, points: Sequence[int], lanes: int, full: int) -> str | None:
    """What only a `full` batch sets off, such as a limit on a norm that has no axis."""
    for point in points:
        small = [step(np.full(lanes, point), noise) for noise in range(_FEW_NOISES)]
        for column, many in step(np.full(full, point), _FEW_NOISES).items():
            few = np.hstack([results[column] for results in small])
            # The larger variance, since a rare event may show on one side only.
            variance = np.maximum(few.var(axis=1), many.var(axis=1))
            error = np.sqrt(variance * (1 / few.shape[1] + 1 / full))
            rounding = 1e-5 * np.abs(few).max(axis=1) + 1e-6
            if (abs(few.mean(axis=1) - many.mean(axis=1)) > _SURE_ERRORS * error + rounding).any():
                return column
    return None
