"""The contract of an action distribution, and its description in a manifest."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array

if TYPE_CHECKING:  # importing it loads Numba
    from basicgym_cli.numerics.noise import Noise

# Which actions can occur: one point of a continuous space, some of the legal actions, every legal
# action in every state, or also values beyond the bounds, which the env then gets clipped.
# A mixture that has a point among its members is "mixed": any value, and no density.
Support = Literal["point", "some", "all", "unbounded", "mixed"]


@dataclass(frozen=True)
class Family:
    """What all of a policy's distributions share. With a row's parameters it rebuilds one."""

    name: str  # a key of policies.distributions.FAMILIES
    support: Support
    parameters: tuple[str, ...]  # the keys of `Distribution.parameters`, which name their columns
    sigma: tuple[float, ...] | None = None  # where it is the same in every state
    markov: bool = True  # it depends on the current observation alone
    # Its lowest and highest actions, where it has a range of its own.
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    members: tuple[str, ...] | None = None  # a mixture's, as the column `member` numbers them

    @property
    def has_pscore(self) -> bool:
        return self.support not in ("point", "mixed")

    @property
    def leaves_bounds(self) -> bool:
        return self.support in ("unbounded", "mixed")


class Draw(NamedTuple):
    action: Array
    pscore: Array | None  # the probability or density of exactly that value; None for a point
    extras: Mapping[str, Array] = {}  # the values of `Policy.extra_fields`


class Distribution(ABC):
    """One distribution over actions per lane. Shapes are as in core/contracts.py."""

    @abstractmethod
    def sample(self, noise: Noise) -> Draw:
        """An action per lane, from the ACTION stream of `noise`."""

    @abstractmethod
    def prob(self, action: Array) -> Array:
        """The pscore that `sample` gives these actions. A point has 1 on itself and 0 elsewhere."""

    def log_prob(self, action: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.prob(action))

    @abstractmethod
    def moments(self) -> tuple[Array, Array]:
        """The mean and mean square of the action that the env gets; one-hot if it is discrete."""

    @abstractmethod
    def parameters(self) -> dict[str, Array]:
        """What a dataset stores of it: `probs` or `center` first, each (action size, lane)."""
