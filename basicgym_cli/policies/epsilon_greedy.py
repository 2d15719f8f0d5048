"""The base's best action, or with probability epsilon any action."""

import functools

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Draw
from basicgym_cli.core.params import Probability, key
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.based import Based
from basicgym_cli.policies.distributions.categorical import (
    Categorical,
    categorical_family,
)
from basicgym_cli.policies.tunable import TunableParams, rounded
from basicgym_cli.usercode.loader import Loader


class EpsilonGreedyParams(TunableParams):
    """The base's best action, or with probability epsilon any action, the best one included."""

    actions = "discrete"
    knob = "epsilon"
    epsilon: Probability | None = key("Chance of a uniformly drawn action.", None)

    def at(self, noise: float, actions: Actions) -> TunableParams:
        return self.with_knob(rounded(noise))

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        assert self.epsilon is not None
        return EpsilonGreedy(self.build_base(env, loader), self.epsilon, env.spec.actions.size)


@kernel
def _explore(action: Array, u: Array, epsilon: float, n: int, low: float, high: float) -> None:
    """`action` comes in as the best one. u[0] goes out as the pscore."""
    first, second = u[0], u[1]
    for lane in range(len(action)):
        best, drawn = action[lane], np.int32(second[lane] * n)
        differs = (first[lane] < epsilon) & (drawn != best)
        first[lane] = low if differs else high
        action[lane] = best + differs * (drawn - best)  # an `if` here becomes a slow branch


@kernel
def _spread(best: Array, low: float, high: float, probs: Array) -> None:
    for a in range(len(probs)):
        for lane in range(len(best)):
            probs[a, lane] = high if best[lane] == a else low


class _AroundBest(Categorical):
    """Where every action is legal."""

    def __init__(self, best: Array, epsilon: float, n_actions: int) -> None:
        self._best, self._epsilon, self._n = best, epsilon, n_actions
        self._low, self._high = epsilon / n_actions, 1 - epsilon + epsilon / n_actions

    @functools.cached_property
    def probs(self) -> Array:  # type: ignore[override]
        probs = np.empty((self._n, len(self._best)))
        _spread(self._best, self._low, self._high, probs)
        return probs

    def sample(self, noise: Noise) -> Draw:
        action, u = self._best.copy(), noise.uniform(streams.ACTION, 2)
        _explore(action, u, self._epsilon, self._n, self._low, self._high)
        return Draw(action, u[0])


class EpsilonGreedy(Based):
    def __init__(self, base: Base, epsilon: float, n_actions: int) -> None:
        every_action = epsilon / n_actions > 0 and not base.forbids_actions
        super().__init__(base, categorical_family(every_action))
        self._epsilon, self._n = epsilon, n_actions

    def distribution(self, inputs: Inputs) -> Distribution:
        if inputs.mask is None and not self.base.forbids_actions:
            return _AroundBest(self.base.best(inputs), self._epsilon, self._n)
        scores = self.legal_scores(inputs)
        best, legal = scores.argmax(axis=0).astype(np.int32), scores > -np.inf
        if inputs.mask is None and legal.all():
            return _AroundBest(best, self._epsilon, self._n)
        probs = legal * (self._epsilon / legal.sum(axis=0))
        probs[best, np.arange(len(best))] += 1 - self._epsilon
        return Categorical(np.ascontiguousarray(probs))
