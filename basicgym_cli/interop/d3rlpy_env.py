"""An env as a model that was trained on `to_d3rlpy` needs it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli.core import features
from basicgym_cli.core.actions import Actions, logged_action_space
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.spaces import observation_fields, parts_of
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array


def _input_space(dataset: Reader) -> gymnasium.Space[Any]:
    fields = dataset.obs_fields
    inputs = features.network_inputs(fields, [np.zeros((1, *f.shape), f.dtype) for f in fields])
    boxes = [
        spaces.Box(0, 255, part.shape[1:], np.uint8)
        if part.dtype == np.uint8
        else spaces.Box(-np.inf, np.inf, part.shape[1:])
        for part in inputs
    ]
    return boxes[0] if len(boxes) == 1 else spaces.Tuple(boxes)


class D3rlpyEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives observations as `to_d3rlpy` lays them out, and takes actions as a model gives them."""

    def __init__(self, env: gymnasium.Env[Any, Any], dataset: Reader) -> None:
        super().__init__(env)
        self._fields, self._actions = dataset.obs_fields, Actions(env.action_space)
        shapes = [(f.name, f.shape, f.categories) for f in self._fields]
        found = [(f.name, f.shape, f.categories) for f in observation_fields(env.observation_space)]
        if found != shapes or self._actions.size != dataset.actions.size:
            raise UsageError(
                f"this env has the spaces {env.observation_space} and {env.action_space}, but the "
                f"dataset has {dataset.observation_space} and {dataset.action_space}"
            )
        self.observation_space = _input_space(dataset)
        self.action_space = logged_action_space(self._actions)
        if not self._actions.discrete:
            low, high = np.array([self._actions.low, self._actions.high], np.float32)
            self.action_space = spaces.Box(low, high)

    def _inputs(self, obs: Any) -> Any:
        parts = zip(self._fields, parts_of(self.env.observation_space, obs), strict=True)
        rows = [np.array(part, f.dtype).reshape(1, *f.shape) for f, part in parts]
        inputs = [np.ascontiguousarray(x[0]) for x in features.network_inputs(self._fields, rows)]
        return inputs[0] if len(inputs) == 1 else tuple(inputs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        obs, info = self.env.reset(seed=seed, options=options)
        return self._inputs(obs), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        lane: Array = np.ravel(action)
        if not self._actions.discrete:
            lane = self._actions.clip(lane[:, None])
        obs, reward, terminated, truncated, info = self.env.step(self._actions.native(lane)[0])
        return self._inputs(obs), reward, terminated, truncated, info


def changes(dataset: Reader) -> list[str]:
    """How the spaces that a model learns differ from the env's own, in words."""
    found, inputs, actions = [], _input_space(dataset), dataset.actions
    if inputs.shape is None or inputs.shape != dataset.observation_space.shape:
        shapes = inputs.shape or [part.shape for part in parts_of(inputs, inputs)]
        found.append(f"observations of shape {shapes}")
    if actions.discrete and dataset.metadata.spaces.action_labels and actions.labels:
        found.append("actions numbered from 0")
    if not actions.discrete and dataset.action_space.shape != (actions.size,):
        found.append("actions as one vector")
    return found
