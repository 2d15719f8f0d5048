"""Normal noise around the base's central action, cut to the action bounds or not."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, field_serializer

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Family, Support
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Scale, key, listed
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.based import Based
from basicgym_cli.policies.distributions.normal import Normal, TruncatedNormal
from basicgym_cli.policies.tunable import TunableParams, odds, rounded
from basicgym_cli.usercode.loader import Loader


class GaussianParams(TunableParams):
    """Normal around the base's action. The log holds the sample; the env gets it clipped."""

    actions = "continuous"
    knob = "sigma"
    sigma: Annotated[list[Scale], BeforeValidator(listed)] | None = key(
        "Standard deviation: one number, or one per action dimension.", None
    )

    @field_serializer("sigma")
    def _as_written(self, sigma: list[float] | None) -> Any:
        return sigma[0] if sigma and len(sigma) == 1 else sigma

    def at(self, noise: float, actions: Actions) -> TunableParams:
        widths = actions.high - actions.low if actions.bounded else np.ones(1)
        sigma = [rounded(max(width * odds(noise), 1e-6)) for width in widths]
        return self.with_knob(sigma[:1] if len(set(sigma)) == 1 else sigma)

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        assert self.sigma is not None
        size = env.spec.actions.size
        if len(self.sigma) not in (1, size):
            raise ConfigError(
                f"has {len(self.sigma)} entries for {size} action dimensions", "sigma"
            )
        sigma, base = np.broadcast_to(self.sigma, size), self.build_base(env, loader)
        return _Gaussian(base, sigma, env.spec.actions, self.type != "gaussian")


class TruncatedGaussianParams(GaussianParams):
    """Normal around the base's action, cut to the action bounds."""


class _Gaussian(Based):
    def __init__(self, base: Base, sigma: Array, actions: Actions, truncated: bool) -> None:
        clipped = not truncated and np.isfinite([actions.low, actions.high]).any()
        name = "truncated_normal" if truncated else "normal"
        support: Support = "unbounded" if clipped else "all"
        super().__init__(base, Family(name, support, ("center",), tuple(map(float, sigma))))
        self._kind = TruncatedNormal if truncated else Normal
        self._actions, self._sigma = actions, sigma

    def distribution(self, inputs: Inputs) -> Distribution:
        return self._kind(self._actions, self.base.center(inputs), self._sigma)
