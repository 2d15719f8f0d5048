"""MOOG games."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError, require, under
from basicgym_cli.core.params import key
from basicgym_cli.envs.adapters.drivers import DmDriver
from basicgym_cli.envs.params import EnvParams
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.usercode.loader import Loader

_DEMOS = "moog_demos.example_configs"


class MoogParams(EnvParams):
    """A MOOG game."""

    id: Literal["moog"] = key("The env's id.")
    game: str = key("A demo's name (pong), a module or a file with get_config(level).")
    level: Any = key("Passed to get_config.", 0)

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        loader.trust("a MOOG game")
        environment = require("moog.environment", "moog").Environment
        loader.dependencies.add_package("moog")
        with under("game"):
            is_demo = self.game.isidentifier() and any(
                (path / f"{self.game}.py").exists()
                for path in map(Path, require(_DEMOS, "moog").__path__)
            )
            game = loader.module(f"{_DEMOS}.{self.game}" if is_demo else self.game)
            if not hasattr(game, "get_config"):
                raise ConfigError(f"{self.game} has no get_config(level)")
        env = self.stepped(
            lambda: _MoogDriver(lambda: environment(**game.get_config(self.level))), loader, request
        )
        # A step takes so long that sharing the loop gains nothing.
        env.own_mode = replace(env.own_mode, batch_limit=1)
        return env


class _MoogDriver(DmDriver):
    """Builds the game anew for each episode, because some keep state across resets."""

    def __init__(self, make: Callable[[], Any]) -> None:
        super().__init__(make())
        self._make, self.name = make, "the MOOG game"

    def reset(self, seed: int) -> tuple[Any, Any]:
        self.env = self._make()
        return super().reset(seed)
