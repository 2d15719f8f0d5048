"""The base's best action, or with probability epsilon any action."""

import numpy as np

from basicgym_cli.core.contracts import Base, BatchEnv, Policy
from basicgym_cli.core.params import Probability, key
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.discrete import DiscretePolicy
from basicgym_cli.policies.params import Based, BasedParams
from basicgym_cli.usercode.loader import Loader


class EpsilonGreedyParams(BasedParams):
    """The base's best action, or with probability epsilon any action, the best one included."""

    actions = "discrete"
    epsilon: Probability = key("Chance of a uniformly drawn action.")

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return EpsilonGreedy(self.build_base(env, loader), self.epsilon, env.actions.size)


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


class EpsilonGreedy(Based, DiscretePolicy):
    def __init__(self, base: Base, epsilon: float, n_actions: int) -> None:
        super().__init__(base)
        self._epsilon, self._n = epsilon, n_actions
        self._low, self._high = epsilon / n_actions, 1 - epsilon + epsilon / n_actions
        self.full_support = self._low > 0

    def probs(self, obs: Observation) -> Array:
        probs = np.empty((self._n, obs[0].shape[1]))
        _spread(self.base.best(obs), self._low, self._high, probs)
        return probs

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array]:
        action, u = self.base.best(obs), noise.uniform(streams.ACTION, 2)
        _explore(action, u, self._epsilon, self._n, self._low, self._high)
        return action, u[0]
