"""One foreign env instance, whatever its API, behind Gymnasium's `reset` and `step`."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.core.spaces import describe, restore
from basicgym_cli.envs.simple import SimpleEnv
from basicgym_cli.usercode.loader import name_of
from basicgym_cli.usercode.seeding import generators_in

Result = tuple[Any, Any, Any, Any, Any]


def without_bookkeeping(env: Any) -> Any:
    """The env inside the outer wrappers that change no observation or reward."""
    while type(env) in (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker):
        env = env.env
    return env


class Driver:
    """`generators` are the env's private ones, which its own `reset` may leave unseeded."""

    time_limit: int | None = None
    step: Callable[[Any], Result]

    def __init__(self, env: Any) -> None:
        self.env = env
        self.name = name_of(getattr(env, "unwrapped", env))
        self.generators = generators_in(env)

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        raise NotImplementedError

    def reset(self, seed: int) -> Any:
        raise NotImplementedError

    def set_time_limit(self, steps: int) -> None:
        """Make the env's own time limit, if it enforces one, agree with ours."""

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()


class GymDriver(Driver):
    """Gymnasium and legacy gym, old four-value `step` included."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.time_limit = min((w._max_episode_steps for w in self._limiters()), default=None)
        self._modern = isinstance(env, gymnasium.Env)
        # The loop keeps the time limit itself, and each wrapper costs a call.
        self.step = without_bookkeeping(env).step if self._modern else self._legacy_step
        self._takes_seed = all(map(_takes_seed, self._layers()))

    def _layers(self) -> Iterator[Any]:
        layer = self.env
        yield layer
        while layer is not getattr(layer, "unwrapped", layer) and hasattr(layer, "env"):
            layer = layer.env
            yield layer

    def _limiters(self) -> list[Any]:
        return [layer for layer in self._layers() if type(layer).__name__ == "TimeLimit"]

    def set_time_limit(self, steps: int) -> None:
        for wrapper in self._limiters():
            wrapper._max_episode_steps = steps

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        for name in ("observation_space", "action_space"):
            if getattr(self.env, name, None) is None:
                raise ConfigError(f"{self.name} has no {name}")
        observations = restore(describe(self.env.observation_space))
        return observations, Actions(restore(describe(self.env.action_space)))

    def reset(self, seed: int) -> Any:
        if not self._takes_seed and hasattr(self.env, "seed"):
            self.env.seed(seed)
        result = self.env.reset(seed=seed) if self._takes_seed else self.env.reset()
        if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict):
            return result[0]
        if self._modern and self._takes_seed:
            raise UserCodeError(f"{self.name}.reset must return (observation, info)")
        return result

    def _legacy_step(self, action: Any) -> Result:
        result = self.env.step(action)
        if len(result) != 4:
            return result
        obs, reward, done, info = result
        truncated = bool(done and info and info.get("TimeLimit.truncated"))
        return obs, reward, done and not truncated, truncated, info


def _takes_seed(env: Any) -> bool:
    parameters = inspect.signature(env.reset).parameters
    return "seed" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


class SimpleDriver(Driver):
    def __init__(self, env: SimpleEnv) -> None:
        super().__init__(env)
        self.time_limit = env.max_steps
        self._rng = np.random.default_rng(0)
        self.generators.insert(0, self._rng)
        self.step = self._step

    def spaces(self) -> tuple[gymnasium.Space[Any], Actions]:
        env = self.env
        if not isinstance(getattr(env, "state_dim", None), int | np.integer):
            raise ConfigError(f"{self.name} must set state_dim to a whole number")
        observations = spaces.Box(-np.inf, np.inf, (env.state_dim,), np.float32)
        if env.actions is not None:
            if env.n_actions not in (None, len(env.actions)):
                raise ConfigError(
                    f"{self.name} has n_actions {env.n_actions} but {len(env.actions)} actions"
                )
            return observations, Actions(spaces.Discrete(len(env.actions)), env.actions)
        if env.n_actions is not None:
            return observations, Actions(spaces.Discrete(env.n_actions))
        if env.action_low is None or env.action_high is None:
            raise ConfigError(
                f"{self.name} must set n_actions, actions, or action_low and action_high"
            )
        bounds = np.broadcast_arrays(np.atleast_1d(env.action_low), env.action_high)
        low, high = np.array(bounds, np.float64)
        return observations, Actions(spaces.Box(low, high, dtype=np.float64))

    def reset(self, seed: int) -> Any:
        return self.env.reset(self._rng)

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

    def reset(self, seed: int) -> Any:
        return self.env.reset().observation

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
    if not (hasattr(env, "reset") and hasattr(env, "step")):
        raise ConfigError(
            f"{name_of(env)} is not a Gymnasium, gym, dm_env or SimpleEnv environment"
        )
    return DmDriver(env) if hasattr(env, "action_spec") else GymDriver(env)
