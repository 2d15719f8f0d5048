"""Fixed action probabilities."""

import functools
import math
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from basicgym_cli.core.contracts import BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Draw
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Probability, key, listed
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.distributions.categorical import (
    Categorical,
    categorical_family,
    confined,
)
from basicgym_cli.policies.params import PolicyParams
from basicgym_cli.usercode.loader import Loader


class CategoricalParams(PolicyParams):
    """The same action probabilities in every state."""

    actions = "discrete"
    probs: Annotated[list[Probability], BeforeValidator(listed)] = key(
        "One per action, summing to 1."
    )

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        total = math.fsum(self.probs)
        if len(self.probs) != env.spec.actions.size:
            raise ConfigError(
                f"has {len(self.probs)} entries for {env.spec.actions.size} actions", "probs"
            )
        if abs(total - 1) > 1e-5:
            raise ConfigError(f"must sum to 1, not {total:g}", "probs")
        return _Constant(np.array(self.probs) / total)


class _SameEverywhere(Categorical):
    def __init__(self, probs: Array, edges: Array, lanes: int) -> None:
        self._probs, self._edges, self._lanes = probs, edges, lanes

    @functools.cached_property
    def probs(self) -> Array:  # type: ignore[override]
        return self._probs[:, None].repeat(self._lanes, axis=1)

    def sample(self, noise: Noise) -> Draw:
        action = self._edges.searchsorted(noise.uniform(streams.ACTION, 1)[0], "right")
        return Draw(action.astype(np.int32), self._probs.take(action))


class _Constant(Policy):
    def __init__(self, probs: Array) -> None:
        self.family = categorical_family(bool(probs.all()))
        self._probs, self._edges = probs, np.cumsum(probs)[: np.flatnonzero(probs)[-1]]

    def distribution(self, inputs: Inputs) -> Distribution:
        if inputs.mask is not None:
            return confined(self._probs[:, None], inputs.mask)
        return _SameEverywhere(self._probs, self._edges, inputs.lanes)
