"""The wrapper for envs with several objectives, which Gymnasium lacks."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np


class WeightedReward(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Pays the weighted sum of a vector reward, and keeps the vector as info["reward_vector"]."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], weights: Sequence[float] | None = None
    ) -> None:
        super().__init__(env)
        self._weights = None if weights is None else np.array(weights, np.float64).ravel()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        vector = np.array(reward, np.float64).ravel()
        weights = np.ones(len(vector)) if self._weights is None else self._weights
        if len(weights) != len(vector):
            raise ValueError(f"there are {len(weights)} weights for {len(vector)} rewards")
        total = float((vector * weights).cumsum()[-1])  # added in order, on any CPU
        return obs, total, terminated, truncated, {**info, "reward_vector": vector}
