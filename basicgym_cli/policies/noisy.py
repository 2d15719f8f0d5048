"""A base with just enough noise for a given score, whatever the kind of action."""

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.policies.epsilon_greedy import EpsilonGreedyParams
from basicgym_cli.policies.gaussian import TruncatedGaussianParams
from basicgym_cli.policies.tunable import TunableParams
from basicgym_cli.usercode.loader import Loader


class NoisyParams(TunableParams):
    """epsilon_greedy on discrete actions and truncated_gaussian on continuous ones, by `score`."""

    def at(self, noise: float, actions: Actions) -> TunableParams:
        if actions.discrete:
            return EpsilonGreedyParams.model_construct(type="epsilon_greedy", base=self.base).at(
                noise, actions
            )
        params = TruncatedGaussianParams.model_construct(type="truncated_gaussian", base=self.base)
        return params.at(noise, actions)

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return self.build(env, loader)
