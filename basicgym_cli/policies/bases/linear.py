"""weights @ obs + bias."""

import math

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs
from basicgym_cli.core.errors import BasicGymError, ConfigError
from basicgym_cli.core.params import Matrix, Vector, WorldSeed, key
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.linalg import Affine, world_normals
from basicgym_cli.policies.params import BaseParams
from basicgym_cli.usercode.loader import Loader


class LinearParams(BaseParams):
    """weights @ obs + bias: action scores, or a central action clipped to the bounds."""

    seed: WorldSeed | None = key(
        "Draws normal weights of variance 1 / the observation's size.", None
    )
    weights: Matrix | None = key("One row per action or action dimension.", None)
    bias: Vector | None = key("One number per row; 0 if absent.", None)

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        rows, size = env.spec.actions.size, features.vector_size(env.spec.fields)
        if (self.seed is None) == (self.weights is None):
            raise ConfigError("give either `seed` or `weights`")
        if self.weights is not None and [len(row) for row in self.weights] != [size] * rows:
            raise ConfigError(f"must be {rows} rows of {size} numbers", "weights")
        if self.bias is not None and len(self.bias) != rows:
            raise ConfigError(f"must be {rows} numbers, not {len(self.bias)}", "bias")
        generator = np.random.RandomState(self.seed)
        weights = self.weights or world_normals(generator, rows, size) / math.sqrt(size)
        return _Linear(np.array(weights, np.float64), np.array(self.bias or [0.0] * rows), env)


class _Linear(Base):
    def __init__(self, weights: Array, bias: Array, env: BatchEnv) -> None:
        self._affine = Affine(weights, bias)
        self._fields, self._actions, self._is_foreign = (
            env.spec.fields,
            env.spec.actions,
            not env.mode.batch_invariant,
        )
        # One-hot times a matrix is a look-up.
        self._values = env.spec.fields[0].categories if len(env.spec.fields) == 1 else None
        if self._values:
            self._by_value = weights + bias[:, None]
            self._best_by_value = self._by_value.argmax(axis=0).astype(np.int32)

    def _inputs(self, obs: Observation) -> Array:
        if len(obs) > 1:
            obs = (features.vector(self._fields, features.by_row(self._fields, obs), np.float64).T,)
        if self._is_foreign and np.isinf(obs[0]).any():
            raise BasicGymError(
                "the env returned an infinite observation, which a linear base cannot weigh"
            )
        return np.ascontiguousarray(obs[0], np.float64)

    def scores(self, inputs: Inputs) -> Array:
        if self._values:
            return self._by_value.take(inputs.obs[0][0] - self._values.start, axis=1)
        return self._affine(self._inputs(inputs.obs))

    def best(self, inputs: Inputs) -> Array:
        if self._values:
            return self._best_by_value.take(inputs.obs[0][0] - self._values.start)
        return self._affine.argmax(self._inputs(inputs.obs))

    def center(self, inputs: Inputs) -> Array:
        return self._actions.clip(self.scores(inputs))
