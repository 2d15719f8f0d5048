"""The base's own action, always."""

from basicgym_cli.core.contracts import Array, BatchEnv, Observation, Policy
from basicgym_cli.core.noise import Noise
from basicgym_cli.core.origin import Origin
from basicgym_cli.policies.epsilon_greedy import EpsilonGreedy
from basicgym_cli.policies.params import Based, BasedParams


class GreedyParams(BasedParams):
    """The base's best or central action, always."""

    def make(self, env: BatchEnv, origin: Origin) -> Policy:
        base = self.build_base(env, origin)
        return (
            EpsilonGreedy(base, 0.0, env.actions.size) if env.actions.discrete else _Central(base)
        )


class _Central(Based):
    has_pscore = False

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, None]:
        return self.base.center(obs), None

    def assess(self, obs: Observation, action: Array) -> tuple[None, Array]:
        return None, self.base.center(obs)
