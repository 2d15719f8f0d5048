"""What the policies around a base share."""

from dataclasses import replace

import numpy as np

from basicgym_cli.core.contracts import Base, Carry, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Family
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise


class Based(Policy):
    """A policy around a base, whose memory it carries."""

    def __init__(self, base: Base, family: Family) -> None:
        self.base, self.parts = base, (base,)
        self.family = replace(family, markov=base.markov)

    def start(self, noise: Noise) -> Carry:
        return self.base.start(noise)

    def remember(self, carry: Carry, used: Distribution, action: Array, reward: Array) -> None:
        self.base.remember(carry, action, reward)

    def legal_scores(self, inputs: Inputs) -> Array:
        """The base's scores, with -inf for illegal actions. If it forbids all others, they tie."""
        scores = self.base.scores(inputs)
        if inputs.mask is not None:
            scores[:, ~(inputs.mask & (scores > -np.inf)).any(axis=0)] = 0.0
            scores[~inputs.mask] = -np.inf
        return scores
