"""From the `env` key of a config to the parameters of the right environment."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Params, imported, key
from basicgym_cli.envs.registry import BUILT_IN, built_in_id
from basicgym_cli.usercode.loader import Loader


class EnvParams(Params):
    @abstractmethod
    def build(self, loader: Loader) -> BatchEnv: ...


class BuiltInParams(EnvParams):
    id: str = key("The env's id.")

    @abstractmethod
    def rules(self, loader: Loader) -> BatchEnv: ...

    def build(self, loader: Loader) -> BatchEnv:
        env = self.rules(loader)
        env.time_limit = env.time_limit or BUILT_IN[self.id].time_limit
        return env


MOOG = "envs.adapters.moog:MoogParams"
USER_CLASS = "envs.adapters.user_class:UserClassParams"
REGISTERED = "envs.adapters.registered:RegisteredParams"


def parse_env(data: Any) -> EnvParams:
    data = {"id": data} if isinstance(data, str) else data
    if not isinstance(data, Mapping):
        raise ConfigError("expected an env id, {id: ...}, or {class: a class or a factory}")
    if "class" in data and "id" not in data:
        kind = USER_CLASS
    elif not isinstance(data.get("id"), str):
        raise ConfigError("an env needs `id` (see `basicgym list`) or `class`", "id")
    elif data["id"].lower() == "moog":
        kind, data = MOOG, {**data, "id": "moog"}
    elif (env_id := built_in_id(data["id"])) and "backend" not in data:
        entry = BUILT_IN[env_id]
        kind, data = f"envs.{entry.params}", {**entry.defaults, **data, "id": env_id}
    else:
        kind = REGISTERED
    params: EnvParams = imported(kind).parse(data)
    return params
