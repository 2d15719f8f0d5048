"""The user's function of a batch of observations, as a policy or as a base."""

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Base, BatchEnv, Component, Inputs, Policy
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.errors import ConfigError, blaming, under
from basicgym_cli.core.run_mode import ON_ARRAYS
from basicgym_cli.core.spaces import nest
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.distributions.categorical import categorical_family, confined
from basicgym_cli.policies.params import BaseParams, PolicyParams
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of
from basicgym_cli.usercode.results import finite, numbers, refuse_where
from basicgym_cli.usercode.seeding import generators_in, reseed


class PythonPolicyParams(Code, PolicyParams):
    """Your function, or class of callables, from batched observations to action probabilities."""

    actions = "discrete"

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return _PythonPolicy(self, env, loader)


class PythonBaseParams(Code, BaseParams):
    """Your function, or class of callables, from a batch of observations to scores or actions."""

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        return _PythonBase(self, env, loader)


class _UserFunction(Component):
    own_mode = ON_ARRAYS

    def __init__(self, code: Code, env: BatchEnv, loader: Loader) -> None:
        with under("class"):
            found = code.load(loader)
        is_class = isinstance(found, type)
        self._function = construct(found, code.args) if is_class else found
        self._args = {} if is_class else code.args
        self._spec, self.name = env.spec, name_of(found)
        if not callable(self._function):
            raise ConfigError(f"{self.name} must be a function, or a class with __call__", "class")
        self._generators = generators_in(self._function)

    def begin_batch(self, noise: Noise) -> None:
        reseed(self._generators, noise.entropy(streams.POLICY_CODE, lanes=1)[0])

    def call(self, obs: Observation) -> Array:
        """The result as float64 (lane, action or action dimension)."""
        spec, lanes = self._spec, obs[0].shape[1]
        batch = nest(
            spec.observation_space, (part.copy() for part in features.by_row(spec.fields, obs))
        )
        with blaming(f"{self.name}, given a batch of {lanes} observations,"):
            result = self._function(batch, **self._args)
        if spec.actions.size == 1 and getattr(result, "ndim", None) == 1:
            result = result[:, None]
        each = "action" if spec.actions.discrete else "action dimension"
        who = f"{self.name}, which owes a number per observation and {each},"
        return numbers(who, result, (lanes, spec.actions.size)).astype(np.float64)


class _PythonPolicy(_UserFunction, Policy):
    family = categorical_family(every_action=False)

    def distribution(self, inputs: Inputs) -> Distribution:
        probs = finite(self.name, self.call(inputs.obs))
        refuse_where(probs < 0, probs, f"{self.name} returned the negative probability {{}}")
        total = probs.sum(axis=1)
        refuse_where(
            abs(total - 1) > 1e-5,
            total,
            f"{self.name} returned probabilities that sum to {{}}, not 1",
        )
        # Sums in float32 are off by enough to make the pscore differ from what is sampled.
        total[abs(total - 1) <= 1e-12] = 1.0
        return confined(np.ascontiguousarray(probs.T / total), inputs.mask)


class _PythonBase(_UserFunction, Base):
    forbids_actions = True

    def scores(self, inputs: Inputs) -> Array:
        scores = self.call(inputs.obs)
        finite(self.name, scores.max(axis=1))  # -inf may mask some actions, but not all
        return np.ascontiguousarray(scores.T)

    def center(self, inputs: Inputs) -> Array:
        return self._spec.actions.clip(finite(self.name, self.call(inputs.obs)).T)
