"""The spaces that a foreign env declares. A refusal names the wrapper that would mend it."""

from contextlib import suppress
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli.core.actions import OWN_ACTION_WRAPPER, Actions
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.spaces import children, describe, restore
from basicgym_cli.envs.simple import DeclaredEnv
from basicgym_cli.usercode.loader import name_of


def _can_log(space: Any) -> bool:
    with suppress(ConfigError):
        return bool(describe(space))
    return False


def _remedy(space: Any) -> str:
    parts = children(space) or []
    if kept := [str(key) for key, part in parts if _can_log(part)]:
        wrapper = f"{{class: FilterObservation, args: {{filter_keys: [{', '.join(kept)}]}}}}"
        return f"To log the other parts, add `wrappers: [{wrapper}]` to env"
    with suppress(NotImplementedError):
        if _can_log(spaces.flatten_space(space)):
            return "To log it as numbers, add `wrappers: [FlattenObservation]` to env"
    return "A gymnasium.ObservationWrapper of yours, under `wrappers`, can turn it into one"


def observations_of(env: Any) -> gymnasium.Space[Any]:
    """Of a Gymnasium or legacy gym env."""
    try:
        return restore(describe(env.observation_space))
    except ConfigError as error:
        raise ConfigError(f"{error}. {_remedy(env.observation_space)}") from None


def actions_of(env: Any) -> Actions:
    try:
        space = restore(describe(env.action_space))
    except ConfigError as error:
        raise ConfigError(f"{error}. {OWN_ACTION_WRAPPER}") from None
    return Actions(space)


def declared_spaces(env: DeclaredEnv) -> tuple[gymnasium.Space[Any], Actions]:
    """The space of its states, and its actions."""
    name = name_of(env)
    if not isinstance(getattr(env, "state_dim", None), int | np.integer):
        raise ConfigError(f"{name} must set state_dim to a whole number")
    observations = spaces.Box(-np.inf, np.inf, (env.state_dim,), np.float32)
    if env.actions is not None:
        if env.n_actions not in (None, len(env.actions)):
            raise ConfigError(
                f"{name} has n_actions {env.n_actions} but {len(env.actions)} actions"
            )
        return observations, Actions(spaces.Discrete(len(env.actions)), env.actions)
    if env.n_actions is not None:
        return observations, Actions(spaces.Discrete(env.n_actions))
    if env.action_low is None or env.action_high is None:
        raise ConfigError(f"{name} must set n_actions, actions, or action_low and action_high")
    bounds = np.broadcast_arrays(np.atleast_1d(env.action_low), env.action_high)
    low, high = np.array(bounds, np.float64)
    return observations, Actions(spaces.Box(low, high, dtype=np.float64))
