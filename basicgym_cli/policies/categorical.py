"""Fixed action probabilities."""

import math
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Probability, key, listed
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.discrete import DiscretePolicy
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
        if len(self.probs) != env.actions.size:
            raise ConfigError(
                f"has {len(self.probs)} entries for {env.actions.size} actions", "probs"
            )
        if abs(total - 1) > 1e-5:
            raise ConfigError(f"must sum to 1, not {total:g}", "probs")
        return _Categorical(np.array(self.probs) / total)


class _Categorical(DiscretePolicy):
    def __init__(self, probs: Array) -> None:
        self._probs = probs
        self._edges = np.cumsum(probs)[: np.flatnonzero(probs)[-1]]
        self.full_support = bool(probs.all())

    def probs(self, obs: Observation) -> Array:
        return self._probs[:, None].repeat(obs[0].shape[1], axis=1)

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array]:
        action = self._edges.searchsorted(noise.uniform(streams.ACTION, 1)[0], "right")
        return action.astype(np.int32), self._probs.take(action)
