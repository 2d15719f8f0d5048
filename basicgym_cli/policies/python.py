"""The user's function of a batch of observations, as a policy or as a base."""

import math
from typing import Any

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Component, Inputs, Policy, UserObject
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.errors import ConfigError, blaming, under
from basicgym_cli.core.run_mode import ON_ARRAYS
from basicgym_cli.core.spaces import nest
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.bases.model import Model
from basicgym_cli.policies.bases.torch_module import is_bare_module, torch_base
from basicgym_cli.policies.distributions.categorical import categorical_family, confined
from basicgym_cli.policies.params import PolicyParams, SquashableParams
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of
from basicgym_cli.usercode.results import finite, numbers, refuse_where
from basicgym_cli.usercode.seeding import generators_in, reseed


class PythonPolicyParams(Code, PolicyParams):
    """Your function, or class of callables, from batched observations to action probabilities."""

    actions = "discrete"

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return _PythonPolicy(self, env, loader)


class PythonBaseParams(Code, SquashableParams):
    """Your function, or class of callables, from a batch of observations to scores or actions."""

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        user, squash = _UserFunction(self, env, loader), self.squash_range(env.spec.actions)
        if is_bare_module(user.function, env.spec):
            return torch_base(user.name, user.function, env.spec, squash)
        return _PythonBase(user, env.spec.actions, squash)


class _UserFunction(Component):
    own_mode = ON_ARRAYS

    def __init__(self, code: Code, env: BatchEnv, loader: Loader) -> None:
        with under("class"):
            found = code.load(loader)
        is_class = isinstance(found, type)
        self.function = construct(found, code.args) if is_class else found
        self._args = {} if is_class else code.args
        self._spec, self.name = env.spec, name_of(found)
        if not callable(self.function):
            raise ConfigError(f"{self.name} must be a function, or a class with __call__", "class")
        self._generators = generators_in(self.function)

    def user_objects(self) -> list[UserObject]:
        return [UserObject(self.name, self.function)]

    def begin_batch(self, noise: Noise) -> None:
        reseed(self._generators, noise.entropy(streams.POLICY_CODE, lanes=1)[0])

    def result(self, obs: Observation) -> Any:
        spec, lanes = self._spec, obs[0].shape[1]
        batch = nest(
            spec.observation_space, (part.copy() for part in features.by_row(spec.fields, obs))
        )
        with blaming(f"{self.name}, given a batch of {lanes} observations,"):
            return self.function(batch, **self._args)

    def by_lane(self, result: Any, lanes: int) -> Array:
        """A result as float64 (lane, action or action dimension)."""
        spec = self._spec
        if spec.actions.size == 1 and getattr(result, "ndim", None) == 1:
            result = result[:, None]
        each = "action" if spec.actions.discrete else "action dimension"
        who = f"{self.name}, which owes a number per observation and {each},"
        return numbers(who, result, (lanes, spec.actions.size)).astype(np.float64)


class _PythonPolicy(_UserFunction, Policy):
    family = categorical_family(every_action=False)

    def distribution(self, inputs: Inputs) -> Distribution:
        probs = finite(self.name, self.by_lane(self.result(inputs.obs), inputs.lanes))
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


class _PythonBase(Model):
    forbids_actions = True

    def __init__(
        self, user: _UserFunction, actions: Actions, squash: tuple[Array, Array] | None
    ) -> None:
        super().__init__(user.name, actions, self._outputs, squash=squash)
        self._user, self.parts = user, (user,)

    def _outputs(self, inputs: Inputs) -> list[Array]:
        result, lanes = self._user.result(inputs.obs), inputs.lanes
        is_pair = isinstance(result, tuple) and len(result) == 2 and not self.actions.discrete
        if not (is_pair and math.prod(np.shape(result[0])) == lanes * self.actions.size):
            return [self._user.by_lane(result, lanes).T]
        mean, std = result
        is_shared = np.shape(std) in ((), (self.actions.size,), (1, self.actions.size))
        if is_shared:  # the same in every state
            std = numbers(self.name, std, tuple(np.shape(std))) + np.zeros(
                (lanes, self.actions.size)
            )
        return [self._user.by_lane(part, lanes).T for part in (mean, std)]

    def scores(self, inputs: Inputs) -> Array:
        scores = self._outputs(inputs)[0]
        finite(self.name, scores.max(axis=0))  # -inf may mask some actions, but not all
        return np.ascontiguousarray(scores)
