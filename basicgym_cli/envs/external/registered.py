"""Any id in Gymnasium's registry or, failing that, in legacy gym's."""

import copy
import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal

import gymnasium
from pydantic import ConfigDict

from basicgym_cli.core.contracts import Base, BatchEnv
from basicgym_cli.core.errors import BasicGymError, ConfigError, blaming, nearest, under
from basicgym_cli.core.params import AnyCase, key
from basicgym_cli.envs.adapters.drivers import Driver, GymDriver
from basicgym_cli.envs.external.gym_tables import GymTable, has_masks, is_table
from basicgym_cli.envs.params import EnvParams, parse_env
from basicgym_cli.envs.registry import BUILT_IN, built_in_id
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.usercode.loader import Loader


def _look_up(registry: dict[str, Any], name: str) -> Any:
    return registry.get(name) or next(
        (s for i, s in registry.items() if i.lower() == name.lower()), None
    )


class RegisteredParams(EnvParams):
    """Any other id. Further keys are the env's keyword arguments."""

    model_config = ConfigDict(extra="allow")

    id: str = key(
        "An id in Gymnasium's or legacy gym's registry; module:Id-v0 imports the module first."
    )
    backend: Annotated[Literal["gymnasium"], AnyCase] | None = key(
        "Step Gymnasium's own class, even if the id is built in or a table.", None
    )

    def _spec(self, loader: Loader) -> Any:
        module, _, name = self.id.rpartition(":")
        if module:
            loader.module(module)
        spec = loader.registered or _look_up(gymnasium.registry, name)
        if spec is None and importlib.util.find_spec("gym"):
            spec = _look_up(importlib.import_module("gym").envs.registry, name)
        if spec is None:
            guess = nearest(name, [*BUILT_IN, *gymnasium.registry]).partition("Allowed")[0]
            raise ConfigError(
                f"unknown env {name!r}. {guess}Allowed: the ids of `basicgym list`, Gymnasium's, "
                "module:Id-v0 for one that a module registers, or {class: file.py:Name}"
            )
        if not module:
            loader.registered = spec
        return spec

    def _note_sources(self, spec: Any, loader: Loader) -> None:
        kwargs = {**spec.kwargs, **(self.model_extra or {})}
        loader.arguments(kwargs)
        loader.dependencies.settings[spec.id] = repr((spec.kwargs, spec.max_episode_steps))
        loader.dependencies.add_package("gymnasium")
        wrappers = [wrapper.entry_point for wrapper in getattr(spec, "additional_wrappers", ())]
        for entry in (spec.entry_point, *wrappers):
            module = entry.partition(":")[0] if isinstance(entry, str) else entry.__module__
            if not module.startswith("gymnasium."):
                loader.dependencies.add_module(
                    module, loader.local(loader.trust(f"the env {spec.id}"))
                )
            loader.dependencies.has_objects |= module == "__main__"

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        with under("id"):
            spec = self._spec(loader)
        self._note_sources(spec, loader)
        kwargs = self.model_extra or {}
        make = (
            _gymnasium_maker
            if isinstance(spec, gymnasium.envs.registration.EnvSpec)
            else _legacy_maker
        )
        try:
            first = make(spec, kwargs)
        except BasicGymError:
            raise
        except Exception as error:
            cause = str(error).partition(" was raised from")[0]
            raise ConfigError(f"cannot make {spec.id}: {type(error).__name__}: {cause}") from error
        with blaming(f"{first.name}.close"):
            first.close()
        expert: Callable[[], Base] | None = None
        if is_table(first.env):
            if {**spec.kwargs, **kwargs}.get("map_name", "") is None and not kwargs.get("desc"):
                raise ConfigError("a random map differs on every run; give `desc`", "map_name")
            is_stepped = self.backend is not None or bool(self.wrappers)
            # A wrapper may bring masks that the table lacks.
            masked = self.action_mask and (has_masks(first.env) or not is_stepped)
            table = GymTable(first.env, request.max_steps or first.time_limit, masked)
            if not is_stepped:
                if request.info:
                    raise ConfigError(
                        "a table has no info to record; to step Gymnasium's own class, "
                        "set env.backend: gymnasium"
                    )
                return table
            expert = table.expert
        elif built_in_id(spec.id):
            expert = partial(_built_in_expert, {"id": spec.id, **kwargs}, loader)
        first.release()
        return self.stepped(lambda: make(spec, kwargs), loader, request, expert)


def _built_in_expert(env: dict[str, Any], loader: Loader) -> Base:
    return parse_env(env).build(loader, EnvRequest()).expert()


def _gymnasium_maker(spec: Any, kwargs: dict[str, Any]) -> Driver:
    return GymDriver(gymnasium.make(spec, **{"disable_env_checker": True, **copy.deepcopy(kwargs)}))


def _legacy_maker(spec: Any, kwargs: dict[str, Any]) -> Driver:
    # gym.make adds wrappers that break on a four-value step, and under NumPy 2.
    entry = spec.entry_point
    create = entry if callable(entry) else sys.modules["gym"].envs.registration.load(entry)
    kwargs = copy.deepcopy({**spec.kwargs, **kwargs})
    kwargs.pop("disable_env_checker", None)
    time_limit = kwargs.pop("max_episode_steps", spec.max_episode_steps)
    driver = GymDriver(create(**kwargs))
    driver.time_limit = time_limit or driver.time_limit
    return driver
