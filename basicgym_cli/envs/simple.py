"""SimpleEnv, the short way to write a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np


class SimpleEnv(ABC):
    """Set `state_dim` and either `n_actions` or both action bounds; write `reset` and `step`.

    Draw all randomness from `rng`, which is seeded anew for each episode.
    """

    state_dim: int
    n_actions: int | None = None
    actions: Sequence[Any] | None = None  # what `step` gets in place of 0, 1, ...
    action_low: float | Sequence[float] | None = None
    action_high: float | Sequence[float] | None = None
    max_steps: int | None = None  # a time limit, which truncates

    @abstractmethod
    def reset(self, rng: np.random.Generator, start_state: Any = None) -> Any:
        """The first state: `state_dim` numbers."""

    @abstractmethod
    def step(self, action: Any, rng: np.random.Generator) -> tuple[Any, ...]:
        """(state, reward, done), or (state, reward, done, info)."""
