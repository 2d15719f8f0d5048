"""Summaries of samples that can be added up without the samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basicgym_cli.numerics.arrays import Array


@dataclass(frozen=True)
class Moments:
    n: int
    mean: float
    squares: float  # the sum of squared distances from the mean
    min: int | float
    max: int | float

    @classmethod
    def of(cls, values: Array) -> Moments:
        mean = float(values.sum()) / len(values)
        squares = float(np.square(values - mean).sum())
        return cls(len(values), mean, squares, values.min().item(), values.max().item())

    @classmethod
    def pooled(cls, parts: Sequence[Moments]) -> Moments:
        n = sum(part.n for part in parts)
        mean = math.fsum(part.n * part.mean for part in parts) / n
        squares = math.fsum(p.squares + p.n * (p.mean - mean) * (p.mean - mean) for p in parts)
        return cls(n, mean, squares, min(p.min for p in parts), max(p.max for p in parts))

    @property
    def std(self) -> float:
        return math.sqrt(self.squares / max(self.n - 1, 1))

    @property
    def stderr(self) -> float:
        """The standard error of the mean."""
        return self.std / math.sqrt(self.n)
