"""Probabilities proportional to exp(score / tau)."""

import numpy as np

from basicgym_cli.core.contracts import Base, BatchEnv, Policy
from basicgym_cli.core.params import Temperature, key
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import exp
from basicgym_cli.policies.discrete import DiscretePolicy
from basicgym_cli.policies.params import Based, BasedParams
from basicgym_cli.usercode.loader import Loader


class SoftmaxParams(BasedParams):
    """Probabilities proportional to exp(score / tau)."""

    actions = "discrete"
    tau: Temperature = key("Temperature; lower is greedier.")

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return _Softmax(self.build_base(env, loader), self.tau)


@kernel
def _softmax(scores: Array, tau: float, top: Array, total: Array) -> None:
    for a in range(len(scores)):
        row = scores[a]
        for lane in range(len(top)):
            row[lane] = exp((row[lane] - top[lane]) / tau)
            total[lane] += row[lane]
    for a in range(len(scores)):
        row = scores[a]
        for lane in range(len(top)):
            row[lane] /= total[lane]


class _Softmax(Based, DiscretePolicy):
    weighs_every_action = True

    def __init__(self, base: Base, tau: float) -> None:
        super().__init__(base)
        self._tau = tau

    def probs(self, obs: Observation) -> Array:
        scores = self.base.scores(obs)
        _softmax(scores, self._tau, scores.max(axis=0), np.zeros(scores.shape[1]))
        return scores
