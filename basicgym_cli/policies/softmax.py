"""Probabilities proportional to exp(score / tau)."""

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.params import Temperature, key
from basicgym_cli.core.run_mode import RunMode
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import exp_of_doublings, in_doublings
from basicgym_cli.policies.based import Based
from basicgym_cli.policies.distributions.categorical import Proportional, categorical_family
from basicgym_cli.policies.tunable import TunableParams, odds, rounded
from basicgym_cli.usercode.loader import Loader


class SoftmaxParams(TunableParams):
    """Probabilities proportional to exp(score / tau)."""

    actions = "discrete"
    knob = "tau"
    tau: Temperature | None = key("Temperature; lower is greedier.", None)

    def at(self, noise: float, actions: Actions) -> TunableParams:
        return self.with_knob(rounded(odds(noise) * odds(noise)))  # scores come in any scale

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        assert self.tau
        return Softmax(self.build_base(env, loader), self.tau, env.spec.actions.size)


@kernel
def _exponentiate(scores: Array, tau: float, top: Array, doublings: Array, total: Array) -> None:
    """Each score becomes exp((score - the lane's top score) / tau), and is added to `total`."""
    for a in range(len(scores)):
        row = scores[a]
        for lane in range(len(top)):
            top[lane] = max(top[lane], row[lane])
    for a in range(len(scores)):
        row = scores[a]
        # In one loop, the chain of dependent operations is too long for the CPU to overlap lanes.
        for lane in range(len(top)):
            doublings[lane], row[lane] = in_doublings((row[lane] - top[lane]) / tau)
        for lane in range(len(top)):
            weight = exp_of_doublings(doublings[lane], row[lane])
            row[lane] = weight
            total[lane] += weight


class Softmax(Based):
    def __init__(self, base: Base, tau: float, n_actions: int) -> None:
        super().__init__(base, categorical_family(every_action=False))  # exp can underflow
        self._tau, self.own_mode = tau, RunMode(lane_values=4 * n_actions)

    def distribution(self, inputs: Inputs) -> Distribution:
        scores = self.legal_scores(inputs)
        doublings, total = np.zeros((2, scores.shape[1]))
        _exponentiate(scores, self._tau, scores[0].copy(), doublings, total)
        return Proportional(scores, total)
