"""A model's own distribution."""

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.core.params import key, optional_key
from basicgym_cli.policies.based import Based
from basicgym_cli.policies.distributions.learned import (
    LearnedNormal,
    SquashedNormal,
    learned_family,
)
from basicgym_cli.policies.params import AnyBase, BasedParams, SquashableParams
from basicgym_cli.policies.softmax import Softmax
from basicgym_cli.usercode.loader import Loader


class SampleParams(BasedParams):
    """The model's own distribution: a softmax of its logits, or a normal, squashed if it is so."""

    base: AnyBase = key("The model: a d3rlpy, sb3, onnx or python base.")
    squash: bool | None = optional_key("Short for `squash` on an onnx or python base.")

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        params, actions = self.base, env.spec.actions
        if self.squash and isinstance(params, SquashableParams):
            params = params.model_copy(update={"squash": True})
        with under("base"):
            base = params.build(env, loader)
        if base.no_sample:
            raise ConfigError(base.no_sample, "base")
        if self.squash not in (None, base.squash is not None):
            does = "does not squash" if self.squash else "squashes"
            raise ConfigError(f"this base {does} its actions; leave this key out", "squash")
        return Softmax(base, 1.0, actions.size) if actions.discrete else _OwnNormal(base, actions)


class _OwnNormal(Based):
    def __init__(self, base: Base, actions: Actions) -> None:
        if base.squash is not None and not np.less(*base.squash).all():
            raise ConfigError("the model's range of actions has no width, so no density", "base")
        super().__init__(base, learned_family(actions, base.squash))
        self._actions = actions

    def distribution(self, inputs: Inputs) -> Distribution:
        mean, std = self.base.normal(inputs)
        if self.base.squash is None:
            return LearnedNormal(self._actions, mean, std)
        return SquashedNormal(self._actions, mean, std, np.array(self.base.squash))
