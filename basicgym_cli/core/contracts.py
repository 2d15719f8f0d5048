"""The contracts between environments, policies and the rollout loop.

Episodes run side by side as lanes. Arrays are shaped (component, lane), or (lane,) for scalars.
An observation is one such array per field of the observation space. An action is int32 (lane,)
when discrete and float32 (component, lane) when continuous.
"""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

import gymnasium
import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.spaces import Field, observation_fields
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array

if TYPE_CHECKING:
    from basicgym_cli.numerics.noise import Noise

# Python code that works on arrays, and Python code that works on one sample at a time.
BATCH_LANES, SAMPLE_LANES = 1024, 64


class Step(NamedTuple):
    obs: Observation  # where the episode ends, its true last observation
    reward: Array
    terminated: Array
    expected_reward: Array | None  # given the state and the action; None if the env cannot tell
    truncated: Array | None = None  # only the env's own truncation; the loop adds the time limit
    info: Array | None = None  # one dict per lane


class Component:
    """What the planner needs to know about an env, a policy or a base."""

    # None means compiled: any grouping of lanes gives the same bits, threads may share the
    # object, and stepping a finished lane is harmless. A number means Python code, which gets
    # fixed batches of at most that many episodes, and only lanes that are still running.
    lanes: int | None = None

    def reseed(self, noise: Noise) -> None:
        """Seed any generators that the user's code keeps. Called before each batch."""


def fewest_lanes(*components: Component) -> int | None:
    return min((c.lanes for c in components if c.lanes is not None), default=None)


class BatchEnv(Component, ABC):
    """An environment's rules. The loop keeps the books: steps, time limits, finished lanes."""

    observation_space: gymnasium.Space[Any]
    actions: Actions
    time_limit: int | None = None  # truncates; `max_steps` replaces it
    longest: int | None = None  # the step at which the env terminates by itself, if there is one
    fixed_length = False  # no episode ends before those two
    state_field: Field | None = None  # what `record: [state]` holds
    knows_expected_reward = True
    exact_expected_reward = True  # False if rewards may be drawn around some other mean
    has_instances = False  # keeps Python objects between episodes; see `renew`

    @functools.cached_property
    def fields(self) -> tuple[Field, ...]:
        return observation_fields(self.observation_space)

    @abstractmethod
    def reset(self, noise: Noise, start: Array | None = None) -> tuple[Array, Observation]:
        """The first state and observation. `start` comes from `parse_start`."""

    @abstractmethod
    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        """Advance `state` in place. Neither `action` nor an earlier result may be changed."""

    def visible_state(self, state: Array) -> Array:
        return state

    def parse_start(self, value: Any) -> Array:
        """A user's `start_state` as a state of one lane."""
        size = self.state_field.size if self.state_field else 0
        start = np.array(value, np.float64).reshape(-1, 1)
        if len(start) != size or not np.isfinite(start).all():
            raise ConfigError(f"start_state must be {size} finite numbers", "start_state")
        return start

    def expert(self) -> Base:
        raise ConfigError("this env has no expert; use a linear, d3rlpy or python base")

    def record_info(self) -> None:
        """Start returning `Step.info`, if the env has any."""

    def renew(self) -> None:
        """Close and forget all instances, and with them any state kept across resets."""

    def must_repeat(self) -> bool:
        """True, once, if the batch that just ended has to be rolled again."""
        return False


class Base(Component):
    """The mind of a policy. It implements `center`, or at least one of `scores` and `best`."""

    n_actions = 0
    draws_center = False  # its central action is itself a random draw

    def center(self, obs: Observation) -> Array:
        """The central action: float32, within the action bounds."""
        raise NotImplementedError

    def scores(self, obs: Observation) -> Array:
        """float64 (action, lane)."""
        return (np.arange(self.n_actions)[:, None] == self.best(obs)).astype(np.float64)

    def best(self, obs: Observation) -> Array:
        """The action with the top score; ties go to the lowest index."""
        return self.scores(obs).argmax(axis=0).astype(np.int32)


class Policy(Component, ABC):
    """A distribution over actions, given the observation."""

    has_pscore = True  # False for a deterministic continuous policy
    leaves_bounds = False  # its actions must be clipped before an env gets them
    full_support = False  # every allowed action is possible in every state
    weighs_every_action = False  # `act` holds a number per action and lane

    @abstractmethod
    def act(self, obs: Observation, noise: Noise) -> tuple[Array, Array | None]:
        """Sampled actions, and the probability or density of exactly those values."""

    @abstractmethod
    def assess(self, obs: Observation, action: Array) -> tuple[Array | None, Array]:
        """The pscore that `act` gives these actions, and all probabilities or the centre."""
