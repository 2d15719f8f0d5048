"""A stored dataset's env, for the user to step."""

from typing import Any

import gymnasium

from basicgym_cli.config.masking import Mask
from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.types import ConfigLike
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.envs.logged_env import LoggedEnv
from basicgym_cli.planning.setup import Job
from basicgym_cli.workflows.late_targets import attached, using


class _MaskedEnv(LoggedEnv):
    """Its errors hold none of its config's secrets."""

    def __init__(self, env: BatchEnv, mask: Mask) -> None:
        super().__init__(env)
        self._secrets = mask

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        with self._secrets.on_errors():
            return super().reset(**options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with self._secrets.on_errors():
            return super().step(action)


def logged_env(dataset: Reader, config: ConfigLike | None) -> gymnasium.Env[Any, Any]:
    source = None if config is None else ConfigSource(config, optional=("episodes",))
    known = attached(dataset, source)
    rebuilt = known.rebuilt
    rebuilt.require_env()
    with using(rebuilt.rebuilder.source):  # a twin, so that no other call shares its instances
        setup = rebuilt.rebuilder.builder.twin().setup(Job(rebuilt.config()))
    env, limit = _MaskedEnv(setup.view or setup.env, known.mask), setup.env.spec.time_limit
    return gymnasium.wrappers.TimeLimit(env, limit) if limit else env
