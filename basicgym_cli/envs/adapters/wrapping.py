"""The `wrappers` of a config, around an env of any kind."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from basicgym_cli.core.contracts import Base
from basicgym_cli.core.errors import ConfigError, blaming, nearest, under
from basicgym_cli.envs.adapters.drivers import Driver, GymDriver, layers
from basicgym_cli.envs.adapters.weighted_reward import WeightedReward
from basicgym_cli.usercode.loader import Code, Loader, construct, name_of


class _AsGymnasium(gymnasium.Env[Any, Any]):
    """A SimpleEnv, a dm_env or a legacy gym env, as wrappers expect one."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.observation_space, actions = driver.spaces()
        self.action_space = actions.space
        is_labelled = (
            isinstance(actions.space, gymnasium.spaces.Discrete) and not actions.space.start
        )
        self._labels = actions.labels if is_labelled else None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._driver.env, name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        obs, info = self._driver.reset(
            int(self.np_random.integers(2**32)) if seed is None else seed
        )
        return self._typed(obs), dict(info or {})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, *ends, info = self._driver.step(
            self._labels[action] if self._labels else action
        )
        return self._typed(obs), reward, bool(ends[0]), bool(ends[1]), dict(info or {})

    def _typed(self, obs: Any) -> Any:
        space = self.observation_space
        if isinstance(space, gymnasium.spaces.Box):
            return np.array(obs, space.dtype, ndmin=min(1, len(space.shape)))
        return obs

    def close(self) -> None:
        self._driver.close()


def _find(code: Code, loader: Loader) -> Any:
    if not isinstance(code.reference, str) or ":" in code.reference:
        return code.load(loader)
    loader.dependencies.add_package("gymnasium")
    known = [name for name in gymnasium.wrappers.__all__ if name[0].isupper()]
    if code.reference == WeightedReward.__name__:
        return WeightedReward
    if code.reference not in known:
        raise ConfigError(
            f"unknown wrapper {code.reference!r}. "
            f"{nearest(code.reference, [*known, WeightedReward.__name__])}, "
            "or file.py:Name or package.module:Name"
        )
    with blaming(f"importing {code.reference}"):
        return getattr(gymnasium.wrappers, code.reference)


def _as_declared(value: Any, declared: Any, loader: Loader) -> Any:
    """YAML has no tuple, array or function, and wrappers insist on them."""
    # A type that is imported only for type checkers stays a forward reference.
    annotation = str(getattr(declared, "__forward_arg__", declared))
    if isinstance(value, str) and annotation.removeprefix("typing.").startswith("Callable"):
        return loader.load(value)
    if not isinstance(value, list) or "list" in annotation.lower():
        return value
    if "ndarray" in annotation.lower():
        return np.array(value)
    return tuple(value) if "tuple" in annotation.lower() else value


class Wrappers:
    """Found once, and put around each new instance."""

    def __init__(self, codes: Sequence[Code], loader: Loader) -> None:
        self._layers: list[tuple[Any, dict[str, Any]]] = []
        for index, code in enumerate(codes):
            with under("wrappers", index):
                wrapper = _find(code, loader)
                if not callable(wrapper):
                    raise ConfigError(f"{code.reference} is not a class or a function")
                declared = inspect.signature(
                    wrapper, annotation_format=Format.FORWARDREF
                ).parameters
                args = dict(code.args)
                for name in args.keys() & declared.keys():
                    with under("args", name):
                        args[name] = _as_declared(args[name], declared[name].annotation, loader)
                self._layers.append((wrapper, args))

    def around(self, make: Callable[[], Driver]) -> Driver:
        """A new instance from `make`, wrapped."""
        inner = make()
        env, name = inner.env, inner.name
        if not isinstance(env, gymnasium.Env):
            env = _AsGymnasium(inner)
            if limit := inner.own_time_limit():
                inner.set_time_limit(2**62, inner.clocks)
                env = gymnasium.wrappers.TimeLimit(env, limit)
        # Some wrappers look for the time limit in the spec, which only `gymnasium.make` sets.
        env.unwrapped.spec = env.unwrapped.spec or EnvSpec("Unregistered-v0")
        for index, (wrapper, args) in enumerate(self._layers):
            around_env = partial(wrapper, env)
            around_env.__name__ = name_of(wrapper)  # type: ignore[attr-defined]
            with under("wrappers", index):
                env, name = construct(around_env, args), f"{name_of(wrapper)}({name})"
                if not hasattr(env, "step"):
                    raise ConfigError(f"{name_of(wrapper)} must take an env and return an env")
        driver = GymDriver(env)
        driver.name = name
        return driver


def expert_if_it_fits(make: Callable[[], Driver], expert: Callable[[], Base]) -> Base:
    """The inner env's expert, unless a wrapper changes what it would see or do."""
    with blaming("building the env"):
        driver = make()
        driver.close()
    inner = driver.env.unwrapped
    for layer in layers(driver.env):
        is_same = all(
            getattr(layer, name) == getattr(inner, name)
            for name in ("observation_space", "action_space")
        )
        if not is_same or isinstance(layer, gymnasium.ObservationWrapper | gymnasium.ActionWrapper):
            raise ConfigError(
                "a wrapper changes this env's observations or actions, so its expert does not "
                "fit; use another base"
            )
    return expert()
