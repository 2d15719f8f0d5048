"""Every action equally likely."""

import functools

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Draw, Family
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.distributions.categorical import (
    Categorical,
    categorical_family,
    confined,
)
from basicgym_cli.policies.distributions.simple import UniformBox
from basicgym_cli.policies.params import PolicyParams
from basicgym_cli.usercode.loader import Loader


class UniformParams(PolicyParams):
    """Every action equally likely."""

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        if not (env.spec.actions.discrete or env.spec.actions.bounded):
            raise ConfigError("uniform needs finite action bounds; use gaussian", "type")
        return _Uniform(env.spec.actions)


class _UniformChoice(Categorical):
    def __init__(self, n_actions: int, lanes: int) -> None:
        self._n, self._lanes = n_actions, lanes

    @functools.cached_property
    def probs(self) -> Array:  # type: ignore[override]
        return np.full((self._n, self._lanes), 1 / self._n)

    def sample(self, noise: Noise) -> Draw:
        u = noise.uniform(streams.ACTION, 1)[0]
        u *= self._n  # u < 1, and the product never rounds up to n
        action = u.astype(np.int32)
        u.fill(1 / self._n)
        return Draw(action, u)


class _Uniform(Policy):
    def __init__(self, actions: Actions) -> None:
        self._actions = actions
        box = Family("uniform", "all", ("center",))
        self.family = categorical_family(every_action=True) if actions.discrete else box

    def distribution(self, inputs: Inputs) -> Distribution:
        if not self._actions.discrete:
            return UniformBox(self._actions, inputs.lanes)
        if inputs.mask is not None:
            return confined(np.ones((1, 1)), inputs.mask)
        return _UniformChoice(self._actions.size, inputs.lanes)
