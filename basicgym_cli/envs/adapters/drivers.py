"""One foreign env instance, whatever its API, behind Gymnasium's `reset` and `step`."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.envs.adapters.env_spaces import actions_of, declared_spaces, observations_of
from basicgym_cli.envs.simple import SimpleEnv
from basicgym_cli.usercode.loader import name_of
from basicgym_cli.usercode.places import generators_of
from basicgym_cli.usercode.seeding import same_world

Result = tuple[Any, Any, Any, Any, Any]

_TRIAL_STEPS = 6


def without_bookkeeping(env: Any) -> Any:
    """The env inside the outer wrappers that change no observation or reward."""
    while type(env) in (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker):
        env = env.env
    return env


class Driver:
    """`generators` are the env's private ones, which its own `reset` may leave unseeded."""

    time_limit: int | None = None
    clocks: tuple[bool, ...] = ()  # for each of its time limits, whether that counts our steps
    step: Callable[[Any], Result]

    def __init__(self, env: Any) -> None:
        self.env = env
        self.name = name_of(getattr(env, "unwrapped", env))
        self.generators = generators_of(env, kind=tuple(map(type, layers(env))))

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        raise NotImplementedError

    def reset(self, seed: int) -> tuple[Any, Any]:
        """The first observation, and any info."""
        raise NotImplementedError

    def own_time_limit(self) -> int | None:
        """The most steps that it takes. To find out, and to set `clocks`, it may take a few."""
        return self.time_limit

    def set_time_limit(self, steps: int, clocks: Sequence[bool]) -> None:
        """Make those of the env's own time limits that count our steps agree with ours."""

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()

    def release(self) -> None:
        """Let go of the env now. A driver refers to itself, so it waits for the collector."""
        vars(self).clear()


class GymDriver(Driver):
    """Gymnasium and legacy gym, old four-value `step` included."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.time_limit = min((w._max_episode_steps for w in self._limiters()), default=None)
        # The loop keeps the time limit itself, and each wrapper costs a call.
        self._inner = without_bookkeeping(env)
        self.step = self._step_of_any_age
        self._takes_seed = all(
            _takes_seed(getattr(layer.reset, "__func__", layer.reset)) for layer in layers(env)
        )
        self._spare = None
        if isinstance(getattr(env, "unwrapped", None), gymnasium.Env):
            own = env.unwrapped.np_random  # a reset that drops its seed would leave it unseeded
            if not any(own is found for found in self.generators):
                self._spare = own
                self.generators.append(own)

    def _limiters(self) -> list[Any]:
        return [layer for layer in layers(self.env) if type(layer).__name__ == "TimeLimit"]

    def own_time_limit(self) -> int | None:
        limiters, inner = self._limiters(), list(layers(self._inner))
        self.clocks = (True,) * len(limiters)
        if not any(limiter in inner for limiter in limiters):
            return self.time_limit
        # Below another wrapper, a limit may count frames that it skips, or turns that it splits.
        # If the env rejects these actions, the limits are taken to count our steps.
        with suppress(Exception), same_world():
            steps = self._take_a_few_steps()
            counts = [one._elapsed_steps if one in inner else steps for one in limiters]
            self.clocks = tuple(count == steps for count in counts)
            pairs = zip(limiters, counts, strict=True)
            return min((one._max_episode_steps for one, n in pairs if n >= steps), default=None)
        return self.time_limit

    def _take_a_few_steps(self) -> int:
        self.reset(0)
        self.env.action_space.seed(0)
        for steps in range(1, _TRIAL_STEPS + 1):
            if any(self.step(self.env.action_space.sample())[2:4]):
                return steps
        return _TRIAL_STEPS

    def set_time_limit(self, steps: int, clocks: Sequence[bool]) -> None:
        for limiter, counts_our_steps in zip(self._limiters(), clocks, strict=True):
            if counts_our_steps:
                limiter._max_episode_steps = steps

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        for name in ("observation_space", "action_space"):
            if getattr(self.env, name, None) is None:
                raise ConfigError(f"{self.name} has no {name}")
        return observations_of(self.env), actions_of(self.env)

    def reset(self, seed: int) -> tuple[Any, Any]:
        env = self._inner
        if not self._takes_seed and callable(getattr(env, "seed", None)):
            env.seed(seed)
        result = env.reset(seed=seed) if self._takes_seed else env.reset()
        if self._spare is not None and env.unwrapped.np_random is not self._spare:
            self.generators.remove(self._spare)  # reset replaces it, so seeding it is waste
            self._spare = None
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict | None):
            return result
        return result, None

    def _step_of_any_age(self, action: Any) -> Result:
        result = self._inner.step(action)
        size = len(result) if isinstance(result, tuple | list) else None
        if size == 5:
            self.step = self._inner.step  # later episodes skip this call
            return result
        if size != 4 or not isinstance(result[3], Mapping | list | str | None):
            raise UserCodeError(
                f"{self.name}.step must return (observation, reward, terminated, truncated, info), "
                f"or the older (observation, reward, done, info); it returned {result!r:.80}"
            )
        obs, reward, done, info = result
        truncated = bool(done and info and info.get("TimeLimit.truncated"))
        return obs, reward, done and not truncated, truncated, info


def layers(env: Any) -> Iterator[Any]:
    """Each wrapper, from the outside in, and then the env."""
    yield env
    while env is not getattr(env, "unwrapped", env) and hasattr(env, "env"):
        env = env.env
        yield env


@functools.lru_cache(16)
def _takes_seed(reset: Callable[..., Any]) -> bool:
    parameters = inspect.signature(reset, annotation_format=Format.STRING).parameters
    return "seed" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


class SimpleDriver(Driver):
    def __init__(self, env: SimpleEnv) -> None:
        super().__init__(env)
        self.time_limit = env.max_steps
        self._rng = np.random.default_rng(0)
        self.generators.insert(0, self._rng)
        self.step = self._step

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        return declared_spaces(self.env)

    def reset(self, seed: int) -> tuple[Any, Any]:
        return self.env.reset(self._rng), None

    def _step(self, action: Any) -> Result:
        result = self.env.step(action, self._rng)
        if isinstance(result, tuple | list) and len(result) in (3, 4):
            state, reward, done, info = (*result, None)[:4]
            if done in (False, True) and isinstance(info, Mapping | None):
                return state, reward, done, False, info
        raise UserCodeError(
            f"{self.name}.step must return (state, reward, done), with done true or false, "
            f"and may add an info dict; it returned {result!r:.80}"
        )


class DmDriver(Driver):
    """dm_env has no seed argument, so seeding the generators is all there is."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.step = self._step

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        try:
            observations = self.env.observation_spec()
        except NotImplementedError as error:
            raise ConfigError(
                f"cannot log {self.name}: an observation has no spec ({error})"
            ) from None
        example = self.env.reset().observation
        return _space_of(observations, example), Actions(_space_of(self.env.action_spec()))

    def reset(self, seed: int) -> tuple[Any, Any]:
        return self.env.reset().observation, None

    def _step(self, action: Any) -> Result:
        step = self.env.step(action)
        terminated = step.last() and step.discount == 0
        reward = 0.0 if step.reward is None else step.reward
        return step.observation, reward, terminated, step.last() and not terminated, {}


def _space_of(spec: Any, example: Any = None, name: str = "the env") -> gymnasium.Space[Any]:
    if isinstance(spec, dict):
        return spaces.Dict(
            [(k, _space_of(part, example and example[k], repr(k))) for k, part in spec.items()]
        )
    if isinstance(spec, list | tuple):
        return spaces.Tuple(
            [_space_of(part, example and example[i], name) for i, part in enumerate(spec)]
        )
    if hasattr(spec, "num_values"):
        return spaces.Discrete(int(spec.num_values))
    if not hasattr(spec, "dtype") or np.dtype(spec.dtype).kind not in "biuf":
        raise ConfigError(f"cannot log {name}: its spec is {spec!r}, not an array of numbers")
    dtype, shape = np.dtype(spec.dtype), tuple(spec.shape)
    if len(shape) == 3 and np.shape(example) == (shape[1], shape[0], shape[2]):
        shape = np.shape(example)  # MOOG declares images as (width, height, 3)
    low: Any = -np.inf if dtype.kind == "f" else 0 if dtype.kind == "b" else np.iinfo(dtype).min
    high: Any = np.inf if dtype.kind == "f" else 1 if dtype.kind == "b" else np.iinfo(dtype).max
    bounds = (getattr(spec, "minimum", low), getattr(spec, "maximum", high))
    low, high = (np.broadcast_to(bound, shape).astype(dtype) for bound in bounds)
    return spaces.Box(low, high, shape, dtype.type)


def driver_for(env: Any) -> Driver:
    if isinstance(env, SimpleEnv):
        return SimpleDriver(env)
    if {"VectorEnv", "VecEnv"} & {kind.__name__ for kind in type(env).__mro__}:
        raise ConfigError(
            f"{name_of(env)} is a vector env, which resets its episodes by itself. Pass one plain "
            "env, by its id or from a factory that calls gymnasium.make: we run many side by side. "
            "For NumPy code that steps many episodes at once, subclass basicgym_cli.ArrayEnv"
        )
    if not (hasattr(env, "reset") and hasattr(env, "step")):
        raise ConfigError(
            f"{name_of(env)} is not a Gymnasium, gym, dm_env, SimpleEnv or ArrayEnv environment"
        )
    return DmDriver(env) if hasattr(env, "action_spec") else GymDriver(env)
