"""A weighted sum of distributions."""

import functools
import operator
from collections.abc import Iterable, Sequence

import numpy as np

from basicgym_cli.core.distribution import Distribution, Draw
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise


class Mixture(Distribution):
    """`weights` is (member, lane). `acting` is the member that draws in each lane.

    Without densities, as when a member is a point, samples have no pscore.
    """

    def __init__(
        self, members: Sequence[Distribution], weights: Array, acting: Array, has_density: bool
    ) -> None:
        self.members, self._weights = members, weights
        self._acting, self._has_density = acting, has_density
        self._shares: tuple[Array, Array] | None = None

    def _weighted(self, values: Iterable[Array]) -> Array:
        """Added in the members' order, so that the bits do not depend on the lanes."""
        return functools.reduce(operator.add, map(operator.mul, self._weights, values, strict=True))

    def member_probs(self, action: Array) -> Array:
        """Each member's pscore of the action, as (member, lane)."""
        if self._shares is None or self._shares[0] is not action:  # each step asks twice
            self._shares = action, np.array([member.prob(action) for member in self.members])
        return self._shares[1]

    def posterior(self, action: Array) -> Array:
        """The weights, given that this action was drawn. They stay where no member draws it."""
        joint, total = self._weights * self.member_probs(action), self.prob(action)
        return np.divide(joint, total, out=self._weights.copy(), where=total > 0)

    def sample(self, noise: Noise) -> Draw:
        action = self.members[0].sample(noise).action.copy()
        for number, member in enumerate(self.members[1:], 1):
            np.copyto(action, member.sample(noise).action, where=self._acting == number)
        if not self._has_density:
            return Draw(action, None, {"member": self._acting})
        own = self.member_probs(action)[self._acting, np.arange(len(self._acting))]
        return Draw(action, self.prob(action), {"member": self._acting, "member_pscore": own})

    def prob(self, action: Array) -> Array:
        return self._weighted(self.member_probs(action))

    def moments(self) -> tuple[Array, Array]:
        means, squares = zip(*(member.moments() for member in self.members), strict=True)
        return self._weighted(means), self._weighted(squares)

    def parameters(self) -> dict[str, Array]:
        firsts = [next(iter(member.parameters().items())) for member in self.members]
        name, example = firsts[0]  # probs, or center
        return {name: self._weighted(values for _, values in firsts).astype(example.dtype)}
