"""The base's own action, always."""

from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.epsilon_greedy import EpsilonGreedy
from basicgym_cli.policies.params import Based, BasedParams
from basicgym_cli.usercode.loader import Loader


class GreedyParams(BasedParams):
    """The base's best or central action, always."""

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        base = self.build_base(env, loader)
        return (
            EpsilonGreedy(base, 0.0, env.actions.size) if env.actions.discrete else _Central(base)
        )


class _Central(Based):
    has_pscore = False

    def act(self, obs: Observation, noise: Noise) -> tuple[Array, None]:
        return self.base.center(obs), None

    def assess(self, obs: Observation, action: Array) -> tuple[None, Array]:
        return None, self.base.center(obs)
