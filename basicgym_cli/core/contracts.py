"""The contracts between environments, policies and the rollout loop.

Episodes run side by side as lanes. Arrays are shaped (component, lane), or (lane,) for scalars.
An observation is one such array per field of the observation space. An action is int32 (lane,)
when discrete and float32 (component, lane) when continuous. A mask is bool (action, lane).
"""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from basicgym_cli.core.distribution import Distribution, Family
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.run_mode import COMPILED, RunMode
from basicgym_cli.core.spaces import Field
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array

if TYPE_CHECKING:  # importing it loads Numba
    from basicgym_cli.numerics.noise import Noise

# A policy's memory: arrays of any dtype whose last axis is the lane, or the carries of its parts.
# When episodes end, the loop drops their lanes from each.
Carry = tuple[Any, ...]


class Start(NamedTuple):
    state: Array  # (component, lane); only the env knows what it means
    obs: Observation
    mask: Array | None = None
    info: Array | None = None  # one dict per lane


class Step(NamedTuple):
    obs: Observation  # where the episode ends, its true last observation
    reward: Array
    terminated: Array
    expected_reward: Array | None  # given the state and the action; None if the env cannot tell
    truncated: Array | None = None  # only the env's own truncation; the loop adds the time limit
    info: Array | None = None  # one dict per lane
    mask: Array | None = None  # the actions that are legal at `obs`; at least one in every lane


class Inputs(NamedTuple):
    """What a policy acts on."""

    obs: Observation
    mask: Array | None = None  # None if every action is legal
    carry: Carry = ()
    whole_obs: Observation | None = None  # with what `hide` leaves out of `obs`, for the expert

    @property
    def lanes(self) -> int:
        return self.obs[0].shape[1]


class RepeatBatch(Exception):
    """The env has learnt something about its code, and the batch must be rolled again."""


class UserObject(NamedTuple):
    """An instance or a function of the user's."""

    name: str
    instance: Any
    decides: str | None = None  # the column, if it is one part of an env


class Component:
    """An env, a policy or a base. One that is built on others lists them in `parts`."""

    parts: tuple[Component, ...] = ()
    own_mode: RunMode = COMPILED

    @property
    def mode(self) -> RunMode:
        """How it may be run, together with its parts."""
        return functools.reduce(operator.and_, (part.mode for part in self.parts), self.own_mode)

    def begin_batch(self, noise: Noise) -> None:
        """Seed any generators that the user's code keeps. Compiled batches skip this."""
        for part in self.parts:
            part.begin_batch(noise)

    def end_batch(self) -> None:
        """Follows each batch that `begin_batch` began. It may raise RepeatBatch."""
        for part in self.parts:
            part.end_batch()

    def close(self) -> None:
        """Forget any instances of the user's code. The next batch builds new ones."""
        for part in self.parts:
            part.close()

    def renew(self) -> None:
        """As `close`, but instances that are costly to build may stay."""
        for part in self.parts:
            part.renew()

    def user_objects(self) -> list[UserObject]:
        """The user's code that it runs, for the checks to name and to look into."""
        return [found for part in self.parts for found in part.user_objects()]

    def separate_noise(self, on: bool) -> None:
        """While on, no episode's draws depend on another's, even from a generator they share."""
        for part in self.parts:
            part.separate_noise(on)


class BatchEnv(Component, ABC):
    """An environment's rules. The loop keeps the books: steps, time limits, finished lanes."""

    spec: EnvSpec

    @abstractmethod
    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        """Begin an episode in each lane of `noise`. `start` comes from `parse_start`."""

    @abstractmethod
    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        """Advance `state` in place. Neither `action` nor an earlier result may be changed."""

    def visible_state(self, state: Array) -> Array:
        """The values of `spec.state_field`."""
        return state

    def parse_start(self, value: Any) -> Array:
        """A user's `start_state` as a state of one lane."""
        size = self.spec.state_field.size if self.spec.state_field else 0
        start = np.array(value, np.float64).reshape(-1, 1)
        if len(start) != size or not np.isfinite(start).all():
            raise ConfigError(f"start_state must be {size} finite numbers", "start_state")
        return start

    def is_as_new(self) -> bool:
        """Whether its used instances show no trace of their episodes, so that any can run any."""
        return False

    def traces(self, known: Collection[str] = ()) -> set[str]:
        """The attributes of the user's env that its episodes have changed, besides `known`."""
        return {
            name for part in self.parts if isinstance(part, BatchEnv) for name in part.traces(known)
        }

    def keeps_episodes_apart(self) -> bool:
        """Whether an episode has the same rows alone as in any batch, going by those so far."""
        return self.mode.batch_invariant

    def contradictions(self, state: Array, action: Array) -> list[str]:
        """Where the user has written one rule twice, how the two disagree on these lanes."""
        return []

    def expert(self) -> Base:
        """The env's own good controller."""
        raise ConfigError("this env has no expert; use a linear or python base, or a model")


class Base(Component):
    """The mind of a policy. It implements `center`, or at least one of `scores` and `best`.

    It may ignore `inputs.mask`, which the policy applies.
    """

    n_actions = 0
    markov = True  # False if it keeps a carry
    draws_center = False  # its central action is itself a random draw
    forbids_actions = False  # a score may be -inf, and that action is then never taken
    # Why `sample` cannot use it. None if its scores are logits, or it implements `normal`.
    no_sample: str | None = "only a trained model or a python base has a distribution of its own"
    squash: tuple[Array, Array] | None = None  # if its normal goes through tanh, the result's range

    def center(self, inputs: Inputs) -> Array:
        """The central action: float32, within the action bounds."""
        raise NotImplementedError

    def scores(self, inputs: Inputs) -> Array:
        """A new float64 array, (action, lane)."""
        return (np.arange(self.n_actions)[:, None] == self.best(inputs)).astype(np.float64)

    def best(self, inputs: Inputs) -> Array:
        """The action with the top score; ties go to the lowest index."""
        return self.scores(inputs).argmax(axis=0).astype(np.int32)

    def normal(self, inputs: Inputs) -> tuple[Array, Array]:
        """The mean and standard deviation of its own distribution, before any `squash`."""
        raise NotImplementedError

    def start(self, noise: Noise) -> Carry:
        """As `Policy.start`."""
        return ()

    def remember(self, carry: Carry, action: Array, reward: Array) -> None:
        """As `Policy.remember`."""


class Policy(Component, ABC):
    """A distribution over actions, given the observation and what the carry holds of the past.

    One with a carry has `family.markov` false. It is then asked exactly once per step, in order,
    both when it acts and when it is scored on logged episodes.
    """

    family: Family
    extra_fields: tuple[Field, ...] = ()  # further columns that it logs as the behaviour

    @property
    def members(self) -> tuple[tuple[Policy, float], ...]:
        """The policies of which one runs each episode, and their shares: a mixture's, or itself."""
        return ((self, 1.0),)

    @property
    def member_families(self) -> tuple[Family, ...]:
        return tuple(member.family for member, _ in self.members)

    @abstractmethod
    def distribution(self, inputs: Inputs) -> Distribution:
        """It gives illegal actions no probability, and changes nothing in `inputs.obs`."""

    def start(self, noise: Noise) -> Carry:
        """The carry at the start of the episodes of `noise`."""
        return ()

    def remember(self, carry: Carry, used: Distribution, action: Array, reward: Array) -> None:
        """Update `carry` in place after a step. `action` is the logged one."""
