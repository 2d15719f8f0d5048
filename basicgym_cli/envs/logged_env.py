"""Any config's env as a gymnasium.Env whose observations and actions are those of its dataset."""

from typing import Any

import numpy as np

from basicgym_cli.core.actions import logged_action_space
from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.features import by_row
from basicgym_cli.core.spaces import nest, parts_of
from basicgym_cli.core.types import Observation
from basicgym_cli.envs.adapters.one_episode import OneEpisode
from basicgym_cli.numerics.noise import Noise


class LoggedEnv(OneEpisode):
    """Its wrappers and `hide` are inside it, so they survive `env.unwrapped`."""

    def __init__(self, env: BatchEnv, render_mode: str | None = None) -> None:
        super().__init__(env, render_mode)
        self.action_space = logged_action_space(env.spec.actions)

    def _begin(self, noise: Noise) -> None:
        self._env.begin_batch(noise)

    def _single(self, obs: Observation) -> Any:
        parts = (np.array(part[0])[()] for part in by_row(self._env.spec.fields, obs))
        return nest(self.observation_space, parts)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._actions.discrete:
            action = np.concatenate([np.ravel(p) for p in parts_of(self.action_space, action)])
        return super().step(action)

    def close(self) -> None:
        self._env.close()
