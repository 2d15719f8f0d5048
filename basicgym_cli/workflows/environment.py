"""A stored dataset's env, for the user to step."""

from typing import Any

import gymnasium

from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.types import ConfigLike
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.envs.logged_env import LoggedEnv
from basicgym_cli.planning.setup import Job
from basicgym_cli.workflows.late_targets import attached, using


def logged_env(dataset: Reader, config: ConfigLike | None) -> gymnasium.Env[Any, Any]:
    source = None if config is None else ConfigSource(config, optional=("episodes",))
    rebuilt = attached(dataset, source).rebuilt
    rebuilt.require_env()
    with using(rebuilt.rebuilder.source):  # a twin, so that no other call shares its instances
        setup = rebuilt.rebuilder.builder.twin().setup(Job(rebuilt.config()))
    env, limit = LoggedEnv(setup.view or setup.env), setup.env.spec.time_limit
    return gymnasium.wrappers.TimeLimit(env, limit) if limit else env
