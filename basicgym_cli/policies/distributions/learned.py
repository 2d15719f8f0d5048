"""A model's own normal, with a mean and a standard deviation per state, and its squashed form.

Actions are stored as float32, so a stored value stands for the cell of all numbers that round to
it. Its pscore is the chance of that cell over the cell's width. That is the usual density wherever
the density is flat across a cell. It stays exact where it is not: where tanh saturates and puts
many samples on one value, and where the standard deviation is narrower than a cell.
"""

import math

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Draw, Family, Support
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.numerics.portable import clip, exp, log, normal_tail
from basicgym_cli.policies.distributions.normal import LogDensity, Normal

_FLAT = 1e-4  # across a cell, a smaller change in the density is ignored
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


@inlined
def _squash(raw: float, low: float, high: float) -> float:
    """tanh, onto the range. It is measured from the nearer end, where precision is needed."""
    gap = (high - low) / (1.0 + exp(2.0 * abs(raw)))
    return low + gap if raw < 0 else high - gap


@inlined
def _unsquash(action: float, low: float, high: float) -> float:
    """An endless range stands for no tanh, here and below."""
    if high == np.inf:
        return action
    if action <= low or action >= high:
        return -np.inf if action <= low else np.inf
    return 0.5 * log((action - low) / (high - action))


@inlined
def _log_cell_density(
    stored: np.float32, mean: float, std: float, low: float, high: float
) -> float:
    action = np.float64(stored)
    if not low <= action <= high:
        return -np.inf
    left = max(low, 0.5 * (action + np.nextafter(stored, np.float32(-np.inf))))
    right = min(high, 0.5 * (action + np.nextafter(stored, np.float32(np.inf))))
    slope = 1.0 if high == np.inf else 0.5 * (high - low) / ((action - low) * (high - action))
    z = (_unsquash(action, low, high) - mean) / std
    if (right - left) * slope * (1.0 + (1.0 + abs(z)) / std) > _FLAT:
        start = (_unsquash(left, low, high) - mean) / std
        stop = (_unsquash(right, low, high) - mean) / std
        if z < 0:  # in the upper tail, nothing cancels
            start, stop = -stop, -start
        chance = normal_tail(start) - normal_tail(stop)
        if chance > 1e-290:
            return log(chance / (right - left))
    return -np.inf if slope == np.inf else log(slope / (std * _ROOT_TWO_PI)) - 0.5 * z * z


@kernel
def _log_density(
    mean: Array, std: Array, low: Array, high: Array, action: Array, out: Array
) -> None:
    for i in range(len(mean)):
        for lane in range(len(out)):
            value = action[i, lane]
            out[lane] += _log_cell_density(value, mean[i, lane], std[i, lane], low[i], high[i])


@kernel
def _squash_in_place(values: Array, low: Array, high: Array) -> None:
    for i in range(len(values)):
        row, bottom, top = values[i], low[i], high[i]
        for lane in range(len(row)):
            row[lane] = _squash(row[lane], bottom, top)


@kernel
def _squashed_moments(mean: Array, std: Array, ends: Array, first: Array, second: Array) -> None:
    """For one dimension, by the trapezoid rule. `ends` are tanh's range, then the env's bounds."""
    for lane in range(len(mean)):
        step = clip(0.4 / std[lane], 0.002, 0.6)  # fine enough for both the bell and the tanh
        nodes, total = int(7.0 / step), 0.0
        for node in range(-nodes, nodes + 1):
            z = node * step
            weight = exp(-0.5 * z * z)
            action = clip(_squash(mean[lane] + std[lane] * z, ends[0], ends[1]), ends[2], ends[3])
            total += weight
            first[lane] += weight * action
            second[lane] += weight * action * action
        first[lane], second[lane] = first[lane] / total, second[lane] / total


def squashed(raw: Array, low: Array, high: Array) -> Array:
    """tanh of (dimension, lane) values, with -1 and 1 moved to `low` and `high`."""
    values = np.array(raw, np.float64, order="C")
    _squash_in_place(values, low, high)
    return values


def learned_family(actions: Actions, squash: tuple[Array, Array] | None) -> Family:
    """`squash` is the range of tanh, if the samples go through one."""
    low, high = squash or (np.full(actions.size, -np.inf), np.full(actions.size, np.inf))
    support: Support = "all"
    if (low < actions.low).any() or (high > actions.high).any():
        support = "unbounded"
    elif (low > actions.low).any() or (high < actions.high).any():
        support = "some"
    if squash is None:
        return Family("learned_normal", support, ("center", "mean", "std"))
    bounds = tuple(map(float, low)), tuple(map(float, high))
    return Family("squashed_normal", support, ("center", "mean", "std"), bounds=bounds)


class LearnedNormal(LogDensity):
    """`mean` and `std` are (dimension, lane). The env gets a sample clipped to its bounds."""

    def __init__(self, actions: Actions, mean: Array, std: Array) -> None:
        self.actions = actions
        self.mean, self.std = (np.array(x, np.float64, order="C") for x in (mean, std))
        self.low, self.high = np.full(len(mean), -np.inf), np.full(len(mean), np.inf)

    def _to_action(self, raw: Array) -> Array:
        return raw

    def sample(self, noise: Noise) -> Draw:
        raw = self.mean + self.std * noise.normal(streams.ACTION, len(self.mean))
        action = self._to_action(raw).astype(np.float32)
        return Draw(action, self.prob(action))

    def log_prob(self, action: Array) -> Array:
        logs, action = np.zeros(self.mean.shape[1]), np.array(action, np.float32, order="C")
        _log_density(self.mean, self.std, self.low, self.high, action, logs)
        return logs

    def moments(self) -> tuple[Array, Array]:
        return Normal(self.actions, self.mean, self.std).moments()

    def parameters(self) -> dict[str, Array]:
        center = self.actions.clip(self._to_action(self.mean))
        return {"center": center, "mean": self.mean, "std": self.std}


class SquashedNormal(LearnedNormal):
    """tanh of a normal, rescaled onto `bounds`: (low, high), which are float32 numbers."""

    def __init__(self, actions: Actions, mean: Array, std: Array, bounds: Array) -> None:
        super().__init__(actions, mean, std)
        self.low, self.high = bounds

    def _to_action(self, raw: Array) -> Array:
        return squashed(raw, self.low, self.high)

    def moments(self) -> tuple[Array, Array]:
        first, second = np.zeros((2, *self.mean.shape))
        ends = np.stack([self.low, self.high, self.actions.low, self.actions.high], axis=1)
        for dimension in zip(self.mean, self.std, ends, first, second, strict=True):
            _squashed_moments(*dimension)
        return first, second
