"""Spaces of whole numbers, whose points can be counted off in row-major order."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from basicgym_cli.core.spaces import leaves
from basicgym_cli.numerics.arrays import Array


def _bounds(leaf: Space[Any]) -> tuple[Any, Any] | None:
    if isinstance(leaf, spaces.Discrete):
        return leaf.start, leaf.start + leaf.n - 1
    if isinstance(leaf, spaces.MultiDiscrete):
        return leaf.start, leaf.start + (leaf.nvec - 1)
    if isinstance(leaf, spaces.MultiBinary):
        return np.zeros(leaf.shape, np.int8), np.ones(leaf.shape, np.int8)
    if isinstance(leaf, spaces.Box) and np.dtype(leaf.dtype).kind != "f":
        return leaf.low, leaf.high
    return None


class IntegerGrid:
    """A space's points, numbered so that the last component changes fastest."""

    def __init__(self, low: Sequence[int], high: Sequence[int]) -> None:
        self._low = low
        self.shape = tuple(last - first + 1 for first, last in zip(low, high, strict=True))
        self.size = math.prod(self.shape)

    @classmethod
    def of(cls, space: Space[Any]) -> IntegerGrid | None:
        """None if any part of the space is continuous."""
        low: list[int] = []
        high: list[int] = []
        for _, leaf in leaves(space):
            if (bounds := _bounds(leaf)) is None:
                return None
            low += map(int, np.ravel(bounds[0]))
            high += map(int, np.ravel(bounds[1]))
        return cls(low, high) if low else None

    def points(self) -> Array:
        """All of them, as (point, component)."""
        strides = self.size // np.cumprod(self.shape)
        return np.arange(self.size)[:, None] // strides % self.shape + self._low

    def number(self, points: Array) -> Array:
        """The numbers of (component, lane) points, with -1 for one outside the space."""
        numbers, inside = np.zeros(points.shape[1], np.int64), np.True_
        for values, first, count in zip(
            points.astype(np.int64), self._low, self.shape, strict=True
        ):
            inside = inside & (values >= first) & (values < first + count)
            numbers = numbers * count + (values - first)
        return np.where(inside, numbers, -1)
