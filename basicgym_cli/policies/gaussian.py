"""Normal noise around the base's central action, cut to the action bounds or not."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, field_serializer

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Policy
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Scale, key, listed
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.numerics.portable import clip, erf, erfinv, exp, log
from basicgym_cli.policies.params import Based, BasedParams
from basicgym_cli.usercode.loader import Loader


class GaussianParams(BasedParams):
    """Normal around the base's action. The log holds the sample; the env gets it clipped."""

    actions = "continuous"
    sigma: Annotated[list[Scale], BeforeValidator(listed)] = key(
        "Standard deviation: one number, or one per action dimension."
    )

    @field_serializer("sigma")
    def _as_written(self, sigma: list[float]) -> Any:
        return sigma[0] if len(sigma) == 1 else sigma

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        size = env.actions.size
        if len(self.sigma) not in (1, size):
            raise ConfigError(
                f"has {len(self.sigma)} entries for {size} action dimensions", "sigma"
            )
        sigma, base = np.broadcast_to(self.sigma, size), self.build_base(env, loader)
        if base.draws_center:
            raise ConfigError(
                "this model draws its action at random, so noise around it has no known density; "
                "only greedy can use it",
                "base",
            )
        return _Gaussian(base, sigma, env.actions, self.type != "gaussian")


class TruncatedGaussianParams(GaussianParams):
    """Normal around the base's action, cut to the action bounds."""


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
def _density(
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
    for lane in range(len(out)):
        out[lane] = exp(out[lane])


class _Gaussian(Based):
    full_support = True

    def __init__(self, base: Base, sigma: Array, actions: Actions, truncated: bool) -> None:
        super().__init__(base)
        self._truncated = truncated
        self.leaves_bounds = not truncated and bool(np.isfinite([actions.low, actions.high]).any())
        endless = np.full(len(sigma), np.inf)
        bounds = (actions.low, actions.high) if truncated else (-endless, endless)
        self._shape = (sigma * math.sqrt(2), *bounds)

    def _center_and_masses(self, obs: Observation) -> tuple[Array, Array]:
        center = self.base.center(obs)
        masses = np.empty((2, *center.shape))
        if self._truncated:
            _masses(center, *self._shape, masses)
        else:
            masses[0], masses[1] = 1.0, 2.0
        return center, masses

    def _pscore(self, center: Array, masses: Array, action: Array) -> Array:
        pscore = np.zeros(center.shape[1])
        _density(center, *self._shape, masses, action, pscore)
        return pscore

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array]:
        center, masses = self._center_and_masses(obs)
        action = np.empty_like(center)
        _sample(center, *self._shape, masses, noise.uniform(streams.ACTION, len(center)), action)
        return action, self._pscore(center, masses, action)

    def assess(self, obs: Observation, action: Array) -> tuple[Array, Array]:
        center, masses = self._center_and_masses(obs)
        return self._pscore(center, masses, action), center
