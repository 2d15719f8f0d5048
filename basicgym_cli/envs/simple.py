"""SimpleEnv and ArrayEnv, the short ways to write a task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np


class DeclaredEnv:
    """The attributes that describe a task."""

    state_dim: int
    n_actions: int | None = None
    actions: Sequence[Any] | None = None  # what `step` gets in place of 0, 1, ...
    action_low: float | Sequence[float] | None = None
    action_high: float | Sequence[float] | None = None
    max_steps: int | None = None  # a time limit, which truncates


class SimpleEnv(DeclaredEnv, ABC):
    """The short way to write an env: subclass it, and write `reset` and `step`.

    Set `state_dim`, and one of `n_actions`, a list of `actions`, or `action_low` with
    `action_high`. `max_steps` is an optional time limit.

    Draw all randomness from `rng`, which is seeded anew for each episode.
    """

    @abstractmethod
    def reset(self, rng: np.random.Generator, start_state: Any = None) -> Any:
        """The first state: `state_dim` numbers."""

    @abstractmethod
    def step(self, action: Any, rng: np.random.Generator) -> tuple[Any, ...]:
        """Return `(state, reward, done)`, or `(state, reward, done, info)`."""


class ArrayEnv(DeclaredEnv, ABC):
    """SimpleEnv for NumPy code that steps many episodes at once, a row for each.

    Whatever an episode must remember goes in its state: rows are dropped as episodes end. Draw all
    randomness from `rng`, a value for each row. With `action_mask: true`, also write
    `action_masks(states)`, which gives (n, n_actions) flags.
    """

    @abstractmethod
    def reset(self, n: int, rng: np.random.Generator) -> Any:
        """The first states, shaped (n, state_dim)."""

    @abstractmethod
    def step(self, states: Any, actions: Any, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        """Return `(states, rewards, done)`. Actions are (n,) if discrete, else (n, dimensions)."""

    def observe(self, states: Any) -> Any:
        """What policies see and the log holds, a row for each state."""
        return states
