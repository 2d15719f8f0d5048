"""Reading the legal actions of a foreign env, in the forms that libraries use."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.envs.adapters.drivers import Driver, layers
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.usercode.results import refuse_where


def refuse_continuous(actions: Actions) -> None:
    if not actions.discrete:
        raise ConfigError(
            "a mask needs discrete actions, but this env's are continuous", "action_mask"
        )


def flags(who: str, values: Any) -> Array:
    """A mask's values as booleans."""
    mask = np.asarray(values)
    if mask.dtype != np.bool_ and not (mask.dtype.kind in "iuf" and np.isin(mask, (0, 1)).all()):
        raise UserCodeError(
            f"{who} must hold 1 for a legal action and 0 for any other, not {values!r:.60}"
        )
    return mask.astype(np.bool_, copy=False)


def refuse_dead_ends(who: str, legal: Array) -> Array:
    """(lane, action) flags as a mask. No action follows an end, so there the caller allows all."""
    count = legal.sum(axis=1)
    refuse_where(count == 0, count, f"{who} allows no action, yet the episode goes on")
    return np.ascontiguousarray(legal.T)


class MaskReader:
    def __init__(self, name: str, actions: Actions) -> None:
        refuse_continuous(actions)
        assert actions.grid
        self._name, self.who = name, f"{name}'s action mask"
        self._size, self._counts = actions.size, actions.grid.shape

    def read(self, driver: Driver, obs: Any, info: Any) -> Array:
        """A flag for each action, just after the `reset` or `step` that returned these."""
        found = self._find(driver, obs, info)
        is_split = isinstance(found, tuple | list) and any(map(np.ndim, found[:1]))
        mask = flags(self.who, np.concatenate(list(map(np.ravel, found))) if is_split else found)
        is_joint, is_by_component = mask.size == self._size, mask.size == sum(self._counts)
        if len(self._counts) == 1 or not is_by_component:
            if not is_joint:
                raise UserCodeError(f"{self.who} has {mask.size} entries for {self._size} actions")
            return mask.ravel()
        if is_joint and not is_split:
            raise UserCodeError(
                f"{self.who} could have an entry for each action, or for each value of each "
                "component; return a tuple with a mask for each component"
            )
        parts = np.split(mask.ravel(), np.cumsum(self._counts)[:-1])
        return functools.reduce(np.logical_and.outer, parts).ravel()

    def _find(self, driver: Driver, obs: Any, info: Any) -> Any:
        if isinstance(info, Mapping) and "action_mask" in info:
            return info["action_mask"]
        for layer in layers(driver.env):
            if callable(method := getattr(layer, "action_masks", None)):
                return method()
        if isinstance(obs, Mapping) and "action_mask" in obs:
            return obs["action_mask"]
        raise UserCodeError(
            f"{self._name} gave no action mask: return info['action_mask'] from reset and from "
            "step, or write a method action_masks()"
        )
