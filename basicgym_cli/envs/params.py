"""From the `env` key of a config to the parameters of the right environment."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Params, imported, key
from basicgym_cli.envs.registry import BUILT_IN, built_in_id
from basicgym_cli.usercode.loader import Loader


class EnvRequest(NamedTuple):
    """What the rest of a config asks of its env."""

    max_steps: int | None = None  # replaces its time limit
    info: bool = False  # it should return its info, if it has any
    info_keys: tuple[str, ...] = ()  # and then only these, if any are given
    checked: bool = True  # its code will be checked, so a used instance is as good as a new one


class EnvParams(Params):
    @abstractmethod
    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv: ...


class NativeParams(EnvParams):
    """An env that runs on our own engine."""

    @abstractmethod
    def native(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        """The env, with its own time limit."""

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        env = self.native(loader, request)
        env.spec = replace(env.spec, time_limit=request.max_steps or env.spec.time_limit)
        return env


class BuiltInParams(NativeParams):
    id: str = key("The env's id.")

    @abstractmethod
    def rules(self, loader: Loader) -> BatchEnv:
        """The env. It gets the registry's time limit, unless it sets its own."""

    def native(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        env = self.rules(loader)
        env.spec = replace(env.spec, time_limit=env.spec.time_limit or BUILT_IN[self.id].time_limit)
        return env


# Ids that need further keys, and so have no Gymnasium id.
FROM_FILES = {
    "table": "envs.tabular.user_table:UserTableParams",
    "moog": "envs.adapters.moog:MoogParams",
}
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
    elif (name := data["id"].lower()) in FROM_FILES:
        kind, data = FROM_FILES[name], {**data, "id": name}
    elif (env_id := built_in_id(data["id"])) and "backend" not in data:
        entry = BUILT_IN[env_id]
        kind, data = f"envs.{entry.params}", {**entry.defaults, **data, "id": env_id}
    else:
        kind = REGISTERED
    params: EnvParams = imported(kind).parse(data)
    return params
