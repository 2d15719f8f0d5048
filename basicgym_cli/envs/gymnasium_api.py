"""The built-in envs as gymnasium.Env."""

from pathlib import Path
from typing import Any

from basicgym_cli.core.errors import UsageError
from basicgym_cli.envs.adapters.one_episode import OneEpisode
from basicgym_cli.envs.params import parse_env
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.usercode.loader import Loader


class BuiltInEnv(OneEpisode):
    """A built-in env by its id, with its parameters as keywords."""

    def __init__(self, env_id: str, render_mode: str | None = None, **params: Any) -> None:
        self.params = parse_env({"id": env_id, **params})
        if self.params.wrappers:
            raise UsageError("`wrappers` is for configs; here, wrap the env as any other")
        super().__init__(self.params.build(Loader(Path.cwd()), EnvRequest()), render_mode)

    def __getattr__(self, name: str) -> Any:
        """Parameters read as attributes, as they do upstream: `env.state_dim`."""
        if "params" in vars(self) and name in type(self.params).model_fields:
            return getattr(self.params, name)
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")


class BasicEnv(BuiltInEnv):
    """SCOPE-RL's BasicEnv, with its twelve parameters as keywords."""

    def __init__(self, **params: Any) -> None:
        super().__init__("BasicEnv", **params)
