"""Sampling from, and looking up, action probabilities."""

from abc import abstractmethod

import numpy as np

from basicgym_cli.core.contracts import Policy
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise


@kernel
def _sample(probs: Array, u: Array, action: Array, pscore: Array) -> None:
    """The last possible action whose predecessors' probabilities sum to at most u."""
    for a in range(len(probs)):
        for lane in range(len(u)):
            taken = (probs[a, lane] > 0) & (u[lane] >= 0)
            action[lane] = a if taken else action[lane]
            pscore[lane] = probs[a, lane] if taken else pscore[lane]
            u[lane] -= probs[a, lane]


@kernel
def _look_up(probs: Array, action: Array, pscore: Array) -> None:
    for lane in range(len(action)):
        pscore[lane] = probs[np.uint32(action[lane]), lane]


class DiscretePolicy(Policy):
    @abstractmethod
    def probs(self, obs: Observation) -> Array:
        """float64 (action, lane)."""

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array]:
        u = noise.uniform(streams.ACTION, 1)[0]
        action, pscore = np.zeros(len(u), np.int32), np.zeros(len(u))
        _sample(self.probs(obs), u, action, pscore)
        return action, pscore

    def assess(self, obs: Observation, action: Array) -> tuple[Array, Array]:
        probs, pscore = self.probs(obs), np.empty(len(action))
        _look_up(probs, action, pscore)
        return pscore, probs
