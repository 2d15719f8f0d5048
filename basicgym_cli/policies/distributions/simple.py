"""Two continuous distributions with no shape: a single point, and the whole box."""

import math

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Distribution, Draw
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise


class Point(Distribution):
    def __init__(self, center: Array) -> None:
        self.center = center

    def sample(self, noise: Noise) -> Draw:
        return Draw(self.center, None)

    def prob(self, action: Array) -> Array:
        return (action == self.center).all(axis=0).astype(np.float64)

    def moments(self) -> tuple[Array, Array]:
        mean = self.center.astype(np.float64)
        return mean, mean**2

    def parameters(self) -> dict[str, Array]:
        return {"center": self.center}


class UniformBox(Distribution):
    def __init__(self, actions: Actions, lanes: int) -> None:
        self._low, self._high, self._lanes = actions.low[:, None], actions.high[:, None], lanes
        self._width = self._high - self._low
        self._density = math.prod((1 / self._width[:, 0]).tolist())

    def sample(self, noise: Noise) -> Draw:
        u = noise.uniform(streams.ACTION, len(self._low))
        u *= self._width
        u += self._low
        return Draw(u.astype(np.float32), np.full(self._lanes, self._density))

    def prob(self, action: Array) -> Array:
        inside = ((action >= self._low) & (action <= self._high)).all(axis=0)
        return np.where(inside, self._density, 0.0)

    def moments(self) -> tuple[Array, Array]:
        mean = (self._low + self._width / 2).repeat(self._lanes, axis=1)
        return mean, mean**2 + self._width**2 / 12

    def parameters(self) -> dict[str, Array]:
        return {"center": self.moments()[0].astype(np.float32)}
