"""Every action equally likely."""

import math

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.discrete import DiscretePolicy
from basicgym_cli.policies.params import PolicyParams
from basicgym_cli.usercode.loader import Loader


class UniformParams(PolicyParams):
    """Every action equally likely."""

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        if env.actions.discrete:
            return _UniformChoice(env.actions.size)
        if not env.actions.bounded:
            raise ConfigError("uniform needs finite action bounds; use gaussian", "type")
        return _UniformBox(env.actions)


class _UniformChoice(DiscretePolicy):
    full_support = True

    def __init__(self, n_actions: int) -> None:
        self._n = n_actions

    def probs(self, obs: Observation) -> Array:
        return np.full((self._n, obs[0].shape[1]), 1 / self._n)

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array]:
        u = noise.uniform(streams.ACTION, 1)[0]
        u *= self._n  # u < 1, and the product never rounds up to n
        action = u.astype(np.int32)
        u.fill(1 / self._n)
        return action, u


class _UniformBox(Policy):
    full_support = True

    def __init__(self, actions: Actions) -> None:
        self._low, self._high = actions.low[:, None], actions.high[:, None]
        self._width = self._high - self._low
        self._density = math.prod((1 / self._width[:, 0]).tolist())

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array]:
        u = noise.uniform(streams.ACTION, len(self._low))
        u *= self._width
        u += self._low
        return u.astype(np.float32), np.full(u.shape[1], self._density)

    def assess(self, obs: Observation, action: Array) -> tuple[Array, Array]:
        inside = ((action >= self._low) & (action <= self._high)).all(axis=0)
        middle = (self._low + self._width / 2).astype(np.float32)
        return np.where(inside, self._density, 0.0), middle.repeat(action.shape[1], axis=1)
