"""Independent normals around a centre, cut to the action bounds or not."""

import functools
import math
from abc import abstractmethod

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Distribution, Draw
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.numerics.portable import clip, erf, erfinv, exp, log


@kernel
def _masses(center: Array, scale: Array, low: Array, high: Array, masses: Array) -> None:
    """Twice the normal's mass between the centre and the low bound, and between both bounds.

    The centre lies within the bounds, so the two parts add and nothing cancels, whatever sigma is.
    """
    for i in range(len(center)):
        row, below, total, rate = center[i], masses[0, i], masses[1, i], 1.0 / scale[i]
        bottom, top = low[i], high[i]
        for lane in range(len(row)):
            left = erf((row[lane] - bottom) * rate)
            below[lane], total[lane] = left, left + erf((top - row[lane]) * rate)


@kernel
def _sample(
    center: Array, scale: Array, low: Array, high: Array, masses: Array, u: Array, action: Array
) -> None:
    for i in range(len(center)):
        width, bottom, top = scale[i], low[i], high[i]
        for lane in range(center.shape[1]):
            offset = erfinv(u[i, lane] * masses[1, i, lane] - masses[0, i, lane])
            action[i, lane] = clip(center[i, lane] + width * offset, bottom, top)


@kernel
def _log_density(
    center: Array, scale: Array, low: Array, high: Array, masses: Array, action: Array, out: Array
) -> None:
    for i in range(len(center)):
        rate, norm = 1.0 / scale[i], scale[i] * (math.sqrt(math.pi) / 2)
        bottom, top = low[i], high[i]
        for lane in range(len(out)):
            value = np.float64(action[i, lane])
            z = (value - center[i, lane]) * rate
            cost = z * z + log(norm * masses[1, i, lane])
            out[lane] -= cost if (value >= bottom) & (value <= top) else np.inf


@kernel
def exp_in_place(values: Array) -> None:
    for i in range(len(values)):
        values[i] = exp(values[i])


@kernel
def _erf_in_place(values: Array) -> None:
    for i in range(len(values)):
        values[i] = erf(values[i])


def centred_cdf(z: Array) -> Array:
    """The standard normal's distribution function, less one half."""
    values = np.ascontiguousarray(z / math.sqrt(2))
    _erf_in_place(values.reshape(-1))
    return values / 2


@functools.lru_cache(2)
def _unbounded(shape: tuple[int, int]) -> tuple[Array, Array, Array]:
    endless, masses = np.full(shape[0], np.inf), np.empty((2, *shape))
    masses[0], masses[1] = 1.0, 2.0
    return -endless, endless, masses


class LogDensity(Distribution):
    """Its pscore is the portable exponential of `log_prob`, which must give a new array."""

    @abstractmethod
    def log_prob(self, action: Array) -> Array: ...

    def prob(self, action: Array) -> Array:
        pscore = self.log_prob(action)
        exp_in_place(pscore)
        return pscore


class Normal(LogDensity):
    """`center` lies within the bounds, and `sigma` has a number per dimension.

    A sample may leave the bounds; the env then gets it clipped.
    """

    def __init__(self, actions: Actions, center: Array, sigma: Array) -> None:
        self.actions, self.center, self.sigma = actions, center, sigma
        scale = sigma * math.sqrt(2)
        self._shape = center, scale, *self._bounds_and_masses(scale)  # what the kernels share

    def _bounds_and_masses(self, scale: Array) -> tuple[Array, Array, Array]:
        return _unbounded(self.center.shape)

    def sample(self, noise: Noise) -> Draw:
        action = np.empty_like(self.center)
        _sample(*self._shape, noise.uniform(streams.ACTION, len(action)), action)
        return Draw(action, self.prob(action))

    def log_prob(self, action: Array) -> Array:
        logs = np.zeros(self.center.shape[1])
        _log_density(*self._shape, action, logs)
        return logs

    def parameters(self) -> dict[str, Array]:
        return {"center": self.center}

    def moments(self) -> tuple[Array, Array]:
        center, actions = self.center.astype(np.float64), self.actions
        sigma = self._effective_sigma().reshape(len(center), -1)  # it may vary by lane
        a, b = (
            np.clip((x[:, None] - center) / sigma, -40, 40) for x in (actions.low, actions.high)
        )
        pdf_a, pdf_b = (np.exp(-z * z / 2) / math.sqrt(2 * math.pi) for z in (a, b))
        cdf_a, cdf_b = centred_cdf(a), centred_cdf(b)
        # The integrals of z and z^2 between the bounds.
        inside = pdf_a - pdf_b, cdf_b - cdf_a + a * pdf_a - b * pdf_b
        first, second = (
            self._with_tails(part, a**power, b**power, cdf_a, cdf_b)
            for power, part in enumerate(inside, 1)
        )
        return center + sigma * first, center**2 + 2 * center * sigma * first + sigma**2 * second

    def _effective_sigma(self) -> Array:
        return self.sigma

    def _with_tails(
        self, inside: Array, low: Array, high: Array, cdf_a: Array, cdf_b: Array
    ) -> Array:
        """A mean, from its integral between the bounds and its values on them."""
        return inside + low * (0.5 + cdf_a) + high * (0.5 - cdf_b)


class TruncatedNormal(Normal):
    """A normal, given that the sample lies within the bounds."""

    def _bounds_and_masses(self, scale: Array) -> tuple[Array, Array, Array]:
        low, high, masses = self.actions.low, self.actions.high, np.empty((2, *self.center.shape))
        _masses(self.center, scale, low, high, masses)
        return low, high, masses

    def _effective_sigma(self) -> Array:
        # A wider one is uniform to eight digits, and the formulas would cancel.
        return np.minimum(self.sigma, 1e4 * (self.actions.high - self.actions.low))

    def _with_tails(
        self, inside: Array, low: Array, high: Array, cdf_a: Array, cdf_b: Array
    ) -> Array:
        return inside / (cdf_b - cdf_a)
