"""From the `env` key of a config to the parameters of the right environment."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from basicgym_cli.core.contracts import Base, BatchEnv
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Params, imported, key, listed, optional_key
from basicgym_cli.envs.registry import BUILT_IN, built_in_id
from basicgym_cli.envs.request import NO_MASKS, EnvRequest, with_max_steps
from basicgym_cli.usercode.loader import Code, Loader

if TYPE_CHECKING:
    from basicgym_cli.envs.adapters.drivers import Driver


class EnvParams(Params):
    """The keys that every env takes."""

    wrappers: Annotated[list[Code], BeforeValidator(listed)] = optional_key(
        "Gymnasium wrappers, innermost first. A bare name is one of gymnasium.wrappers.", []
    )
    action_mask: bool = optional_key("Confine every policy to the env's legal actions.", False)

    @abstractmethod
    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv: ...

    def stepped(
        self,
        make: Callable[[], Driver],
        loader: Loader,
        request: EnvRequest,
        expert: Callable[[], Base] | None = None,
    ) -> BatchEnv:
        """An instance from `make` for each episode, inside the wrappers."""
        from basicgym_cli.envs.adapters.foreign import Foreign
        from basicgym_cli.envs.adapters.wrapping import Wrappers, expert_if_it_fits

        if self.wrappers:
            make = partial(Wrappers(self.wrappers, loader).around, make)
            expert = expert and partial(expert_if_it_fits, make, expert)
        return Foreign(make, request, expert, self.action_mask)


class NativeParams(EnvParams):
    """An env that runs on our own engine, unless it has wrappers."""

    id: str = key("The env's id.")

    @abstractmethod
    def native(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        """The env, with its own time limit."""

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        env = self.native(loader, request)
        if self.wrappers:
            from basicgym_cli.envs.adapters.one_episode import one_episode_driver

            def make() -> Driver:  # the user's classes may keep state, so those are not shared
                own = env if env.mode.batch_invariant else self.native(loader, request)
                return one_episode_driver(own, self.id)

            return self.stepped(make, loader, request, env.expert)
        if self.action_mask and not env.spec.masked:
            raise ConfigError(NO_MASKS, "action_mask")
        return with_max_steps(env, request)


class BuiltInParams(NativeParams):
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
    "moog": "envs.external.moog:MoogParams",
}
USER_CLASS = "envs.external.user_class:UserClassParams"
REGISTERED = "envs.external.registered:RegisteredParams"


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
