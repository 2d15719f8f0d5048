"""The layers of a multilayer perceptron, as plain data. `Network` runs a list of them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from basicgym_cli.numerics.arrays import Array


class Function(IntEnum):
    """The activation functions."""

    RELU = 0
    LEAKY_RELU = 1
    ELU = 2
    TANH = 3
    SIGMOID = 4
    SWISH = 5
    GELU = 6
    SOFTPLUS = 7
    EXP = 8


@dataclass(frozen=True, eq=False)
class Dense:
    """weights @ x + bias, with `weights` shaped (output, input)."""

    weights: Array
    bias: Any = 0.0


@dataclass(frozen=True, eq=False)
class Activation:
    """A function of each value. `alpha` scales the negative side of LEAKY_RELU and ELU."""

    function: Function
    alpha: float = 1.0


@dataclass(frozen=True, eq=False)
class Rescale:
    """x * scale + shift. Each is one number, or one per value."""

    scale: Any = 1.0
    shift: Any = 0.0


@dataclass(frozen=True, eq=False)
class Clip:
    """x, kept between `low` and `high`. Each is one number, or one per value."""

    low: Any = -np.inf
    high: Any = np.inf


@dataclass(frozen=True, eq=False)
class LayerNorm:
    """(x - mean) / sqrt(variance + epsilon), over the values of one lane."""

    epsilon: float = 1e-5


Layer = Dense | Activation | Rescale | Clip | LayerNorm


def standardize(mean: Any, deviation: Any) -> Rescale:
    """(x - mean) / deviation."""
    scale = 1 / np.asarray(deviation, np.float64)
    return Rescale(scale, -np.asarray(mean, np.float64) * scale)


def batch_norm(mean: Array, variance: Array, epsilon: float) -> Rescale:
    """Batch normalisation with frozen statistics, before its own scale and shift."""
    return standardize(mean, np.sqrt(np.asarray(variance, np.float64) + epsilon))


def constant(values: Array, inputs: int) -> Dense:
    """A layer that ignores its inputs."""
    return Dense(np.zeros((values.size, inputs), np.float32), values.ravel())


def output_size(layers: list[Layer], inputs: int) -> int:
    sizes = [len(layer.weights) for layer in layers if isinstance(layer, Dense)]
    return sizes[-1] if sizes else inputs
