"""Building a config's env and policies, once per process however many datasets share them."""

import functools
import operator
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from basicgym_cli.config.model import Config
from basicgym_cli.config.source import Variant
from basicgym_cli.core import limits
from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.core.run_mode import RunMode
from basicgym_cli.core.spaces import Field, row_bytes
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.policies.partial_view import PartialView, SeesLogged
from basicgym_cli.rollout.columns import columns, refuse_unstorable, taped_fields
from basicgym_cli.usercode.dependencies import Dependencies
from basicgym_cli.usercode.file_watch import FileUse
from basicgym_cli.usercode.loader import Loader

_KEPT_WORLDS = 4
_PLAIN = str | int | float | None


class Job(NamedTuple):
    """All that a worker needs to build a dataset's env and policies."""

    config: Config
    registered: Any = None  # see Loader.registered


@dataclass(frozen=True)
class Setup:
    """A config's env and policies, built."""

    job: Job
    env: BatchEnv
    behavior: Policy
    targets: dict[str, Policy]
    fields: list[Field]
    dependencies: Dependencies
    opened: FileUse  # by all the code that its builder has built
    view: PartialView | None  # what the log shows of the env, under `hide`

    @property
    def logged_spec(self) -> EnvSpec:
        return (self.view or self.env).spec

    @property
    def config(self) -> Config:
        return self.job.config

    @property
    def policies(self) -> dict[str, Policy]:
        return {"behavior": self.behavior, **self.targets}

    def on_logged(self, name: str) -> Policy:
        """A target as a policy of the logged observation. The behaviour sees all of the env's."""
        policy = self.policies[name]
        return policy.policy if isinstance(policy, SeesLogged) else policy

    @functools.cached_property
    def mode(self) -> RunMode:
        modes = (policy.mode for policy in self.policies.values())
        return functools.reduce(operator.and_, modes, self.env.mode)

    @functools.cached_property
    def taped(self) -> list[Field]:
        return taped_fields(self.env.spec, self.behavior, self.config.record)


def identity(value: Any) -> Any:
    """A hashable value that is equal for equal params. Live objects equal only themselves."""
    if isinstance(value, _PLAIN):
        return repr(value)
    if isinstance(value, dict):
        return tuple([(key, identity(item)) for key, item in value.items()])
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    if isinstance(value, BaseModel):
        return identity(vars(value) | (value.model_extra or {}))
    return id(value)


def world_identity(config: Config) -> Any:
    return identity((config.env, config.max_steps))


class Builder:
    def __init__(self, folder: Path | None, mirror: Path | None = None) -> None:
        self.folder, self._mirror = folder, mirror
        self._worlds: OrderedDict[Any, dict[Any, Any]] = OrderedDict()
        self._lock = threading.Lock()
        self._inputs: dict[tuple[str, ...], Dependencies] = {}
        self.opened = FileUse()

    def twin(self) -> Builder:
        """One that builds everything again."""
        twin = Builder(self.folder, self._mirror)
        twin._inputs, twin.opened = self._inputs, self.opened
        return twin

    def original(self, path: Path) -> Path:
        """The user's file, given a cluster worker's copy of it."""
        if self._mirror and path.is_relative_to(self._mirror):
            return path.anchor / path.relative_to(self._mirror)
        return path

    def _declared(self, inputs: list[str]) -> Dependencies:
        if (key := tuple(inputs)) not in self._inputs:
            loader = Loader(self.folder, self._mirror)
            with under("inputs"):
                loader.inputs(inputs)
            self._inputs[key] = loader.dependencies
        return self._inputs[key]

    def setup(self, job: Job) -> Setup:
        config, dependencies = job.config, Dependencies()

        def built[T](params: Any, build: Callable[[Loader], T]) -> tuple[T, Loader]:
            if (key := identity(params)) not in world:
                loader = Loader(self.folder, self._mirror)
                loader.registered = job.registered
                # Holding the params keeps the ids of their objects, which are in the key, in use.
                with loader.building(), self.opened.watching():
                    world[key] = build(loader), loader, params
            dependencies.update(world[key][1].dependencies)
            return world[key][0], world[key][1]

        def policy(params: Any, *key: str) -> Policy:
            with under(*key):
                return built(params, lambda loader: params.build(env, loader))[0]

        def target(params: Any, name: str, view: PartialView | None) -> Policy:
            if view is None:
                return policy(params, "targets", name)
            with under("targets", name):
                key = params, config.hide
                return built(key, lambda loader: SeesLogged(params.build(view, loader), view))[0]

        with self._lock:
            dependencies.update(self._declared(config.inputs))
            world = self._world((world_identity(config), _request(config)))
            env, loader = built(config.env, lambda loader: _build_env(config, loader))
            behavior = policy(config.behavior, "behavior")
            view = PartialView(env, config.hide) if config.hide else None
            targets = {name: target(params, name, view) for name, params in config.targets.items()}
        fields = [
            column.field for column in columns((view or env).spec, behavior, targets, config.record)
        ]
        for name in (name for name, one in targets.items() if one.family.support == "mixed"):
            raise ConfigError(
                "a mixture with a deterministic member has neither a density nor one action, so "
                "nothing could estimate its value; make its members the targets",
                "targets",
                name,
            )
        refuse_unstorable(fields)
        _refuse_impossible(config, env, fields)
        job = Job(config, loader.registered)
        return Setup(job, env, behavior, targets, fields, dependencies, self.opened, view)

    def close(self) -> None:
        """Close any instances of the user's code that its envs and policies have kept."""
        for world in self._worlds.values():
            for component, *_ in world.values():
                component.close()

    def _world(self, key: Any) -> dict[Any, Any]:
        self._worlds[key] = self._worlds.pop(key, {})
        if len(self._worlds) > _KEPT_WORLDS:
            self._worlds.popitem(last=False)
        return self._worlds[key]


def _request(config: Config) -> EnvRequest:
    all_info = "info" in config.record
    keys = () if all_info else config.info_keys
    return EnvRequest(config.max_steps, all_info or bool(keys), keys, not config.unchecked)


def _build_env(config: Config, loader: Loader) -> BatchEnv:
    with under("env"):
        return config.env.build(loader, _request(config))


def refuse_idle_limit(variant: Variant, setup: Setup, seen: dict[str, int | None]) -> None:
    """A sweep over `max_steps` must change the episodes. `seen` gathers the earlier variants."""
    spec = setup.env.spec
    if "max_steps" not in variant.swept or spec.horizon != spec.last_step or not spec.horizon:
        return
    earlier = seen.setdefault(repr(variant.swept | {"max_steps": 0}), setup.config.max_steps)
    if earlier != setup.config.max_steps:
        raise ConfigError(
            f"{earlier} and {setup.config.max_steps} give the same episodes, as the env ends "
            f"itself at step {spec.last_step}. Sweep env.step_per_episode (Graph: env.horizon)",
            "max_steps",
        )


def _refuse_impossible(config: Config, env: BatchEnv, fields: list[Field]) -> None:
    known = {"state": env.spec.state_field, "expected_reward": env.spec.expected_reward}
    for name in config.record:
        if not known.get(name, True):
            raise ConfigError(
                f"only built-in envs can tell their {name}. Allowed here: info", "record"
            )
    size = (env.spec.horizon or 1) * row_bytes(fields)
    if size > limits.EPISODE_BYTES and (env.spec.fixed_length or config.max_steps is None):
        raise ConfigError(
            f"one episode could take {size / 2**30:.1f} GiB; "
            f"the limit is {limits.EPISODE_BYTES >> 30} GiB. "
            "Shorten it with max_steps",
            "env",
        )
