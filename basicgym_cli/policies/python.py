"""The user's function of a batch of observations, as a policy or as a base."""

from dataclasses import replace

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Carry, Inputs, Policy
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.params import optional_key
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.bases.model import Model
from basicgym_cli.policies.bases.torch_module import is_bare_module, torch_base
from basicgym_cli.policies.distributions.categorical import categorical_family, confined
from basicgym_cli.policies.params import PolicyParams, SquashableParams
from basicgym_cli.policies.user_function import PerEpisodeFunction, UserFunction
from basicgym_cli.usercode.loader import Code, Loader
from basicgym_cli.usercode.results import finite, refuse_where


class PolicyCode(Code):
    per_episode: bool = optional_key(
        "It has a memory: each running episode gets its own instance, and one observation a call.",
        False,
    )

    def function(self, env: BatchEnv, loader: Loader) -> UserFunction:
        return (PerEpisodeFunction if self.per_episode else UserFunction)(self, env.spec, loader)


class PythonPolicyParams(PolicyCode, PolicyParams):
    """Your function, or class of callables, from batched observations to action probabilities."""

    actions = "discrete"

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return _PythonPolicy(self.function(env, loader))


class PythonBaseParams(PolicyCode, SquashableParams):
    """Your function, or class of callables, from a batch of observations to scores or actions."""

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        user, squash = self.function(env, loader), self.squash_range(env.spec.actions)
        if user.markov and is_bare_module(user.function, env.spec):
            return torch_base(user.name, user.function, env.spec, squash)
        return _PythonBase(user, env.spec.actions, squash)


class _PythonPolicy(Policy):
    def __init__(self, user: UserFunction) -> None:
        self._user, self.parts, self.name = user, (user,), user.name
        self.family = replace(categorical_family(every_action=False), markov=user.markov)

    def start(self, noise: Noise) -> Carry:
        return self._user.start(noise)

    def remember(self, carry: Carry, used: Distribution, action: Array, reward: Array) -> None:
        self._user.remember(carry, action, reward)

    def distribution(self, inputs: Inputs) -> Distribution:
        probs = finite(self.name, self._user.outputs(inputs)[0])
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
        self, user: UserFunction, actions: Actions, squash: tuple[Array, Array] | None
    ) -> None:
        super().__init__(user.name, actions, self._outputs, squash=squash)
        self._user, self.parts, self.markov = user, (user,), user.markov

    def _outputs(self, inputs: Inputs) -> list[Array]:
        return [values.T for values in self._user.outputs(inputs)]

    def start(self, noise: Noise) -> Carry:
        return self._user.start(noise)

    def remember(self, carry: Carry, action: Array, reward: Array) -> None:
        self._user.remember(carry, action, reward)

    def scores(self, inputs: Inputs) -> Array:
        scores = self._outputs(inputs)[0]
        finite(self.name, scores.max(axis=0))  # -inf may mask some actions, but not all
        return np.ascontiguousarray(scores)
