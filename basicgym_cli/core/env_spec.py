"""What an environment is, apart from how it steps."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import gymnasium

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.spaces import Field, observation_fields
from basicgym_cli.numerics.arrays import Array

if TYPE_CHECKING:
    from basicgym_cli.numerics.quantiles import Normals  # its kernels load Numba


class Visits(NamedTuple):
    """Logged rows of a table, as int64 arrays."""

    step: Array
    state: Array
    action: Array


class FiniteMdp(Protocol):
    """The table behind an env, from which exact values follow. States are its row numbers."""

    @property
    def states(self) -> Array:
        """Those in which an episode can take an action, in order."""

    def observe(self, states: Array) -> Array:
        """Their observations, as (component, state)."""

    def mask(self, states: Array) -> Array | None:
        """Their legal actions, as (action, state). None if the env has no masks."""

    def value(self, probs: Array, gamma: float, steps: int) -> tuple[float, float]:
        """The value of the policy `probs`, shaped (state, action) over `states`, within `steps`.

        The second number is the discounted chance that an episode outlasts them.
        """

    def returns(self, probs: Array, gamma: float, steps: int, share: float) -> tuple[Normals, int]:
        """That policy's discounted returns, with weights that sum to `share`.

        The second number is the episodes behind them if they are sampled, and else 0.
        """

    def values_at(
        self, probs: Array, gamma: float, steps: int, visits: Visits
    ) -> tuple[Array, Array]:
        """That policy's Q and V at each visit, over what is left of `steps`."""

    def chances_at(self, probs: Array, visits: Visits) -> Array:
        """That policy's chance of being in each visit's state at its step."""


@dataclass(frozen=True)
class EnvSpec:
    """A wrapper describes itself by `dataclasses.replace` on the spec of the env inside it."""

    observation_space: gymnasium.Space[Any]
    actions: Actions
    time_limit: int | None = None  # the step at which the loop truncates
    last_step: int | None = None  # the step at which the env terminates by itself, if there is one
    fixed_length: bool = False  # no episode ends before those two
    state_field: Field | None = None  # what `record: [state]` holds
    # "nominal" if rewards may be drawn around some other mean; None if the env cannot tell.
    expected_reward: Literal["exact", "nominal"] | None = "exact"
    has_info: bool = False  # its starts and steps come with `info`
    masked: bool = False  # they come with a `mask` of the legal actions
    action_context: Array | None = None  # (action, component): what each discrete action means
    mdp: FiniteMdp | None = None
    track: tuple[str, ...] | None = None  # a grid to draw visits on, a digit per cell, from y = 0

    @functools.cached_property
    def fields(self) -> tuple[Field, ...]:
        """The parts of an observation."""
        return observation_fields(self.observation_space)

    @property
    def horizon(self) -> int | None:
        """The most steps in an episode, if the env declares any."""
        return min(filter(None, [self.time_limit, self.last_step]), default=None)
