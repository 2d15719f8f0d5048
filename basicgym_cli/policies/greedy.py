"""The base's own action, always."""

from basicgym_cli.core.contracts import BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Family
from basicgym_cli.policies.based import Based
from basicgym_cli.policies.distributions.simple import Point
from basicgym_cli.policies.epsilon_greedy import EpsilonGreedy
from basicgym_cli.policies.params import BasedParams
from basicgym_cli.usercode.loader import Loader


class GreedyParams(BasedParams):
    """The base's best or central action, always."""

    adds_noise = False

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        base = self.build_base(env, loader)
        if env.spec.actions.discrete:
            return EpsilonGreedy(base, 0.0, env.spec.actions.size)
        return _Central(base, Family("point", "point", ("center",)))


class _Central(Based):
    def distribution(self, inputs: Inputs) -> Distribution:
        return Point(self.base.center(inputs))
