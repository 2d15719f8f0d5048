"""Multilayer perceptrons that give the same bits on every CPU, in any grouping of lanes."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.dense import ROWS, TILE, dense, packed
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.numerics.layers import (
    Activation,
    Clip,
    Dense,
    Function,
    Layer,
    LayerNorm,
    Rescale,
    output_size,
)
from basicgym_cli.numerics.portable import erf, exp, log, tanh

# The operations of a program. An activation's is its Function.
_DENSE, _RESCALE, _CLIP, _LAYER_NORM = range(-4, 0)
_RELU, _LEAKY_RELU, _ELU, _TANH, _SIGMOID, _SWISH, _GELU, _SOFTPLUS, _EXP = map(int, Function)
_ALIGNMENT = 64  # bytes; a vector that straddles two cache lines takes twice as long to load


@inlined
def _smooth(function: int, alpha: float, x: float) -> float:
    if function == _TANH:
        return tanh(x)
    if function == _GELU:
        return 0.5 * x * (1.0 + erf(x * math.sqrt(0.5)))
    if function == _SOFTPLUS:
        return max(x, 0.0) + log(1.0 + exp(-abs(x)))
    if function == _ELU:
        return x if x > 0 else alpha * (exp(x) - 1.0)
    if function == _EXP:
        return exp(x)
    return (x if function == _SWISH else 1.0) / (1.0 + exp(-x))


@inlined
def _apply(function: int, alpha: float, values: Array) -> None:
    for i in range(len(values)):
        x = np.float64(values[i])
        values[i] = _smooth(function, alpha, x) if x == x else x  # a NaN must reach the output


@inlined
def _activate(function: int, alpha: float, values: Array) -> None:
    if function == _RELU:
        for i in range(len(values)):
            values[i] = np.float32(0) if values[i] < 0 else values[i]
    elif function == _LEAKY_RELU:
        for i in range(len(values)):
            values[i] *= np.float32(alpha) if values[i] < 0 else np.float32(1)
    elif function == _TANH:  # as a constant, it gives a loop that vectorises
        _apply(_TANH, alpha, values)
    elif function == _SWISH:
        _apply(_SWISH, alpha, values)
    elif function == _GELU:
        _apply(_GELU, alpha, values)
    elif function == _ELU:
        _apply(_ELU, alpha, values)
    else:
        _apply(function, alpha, values)


@inlined
def _layer_norm(tile: Array, size: int, epsilon: float, lanes: int, moments: Array) -> None:
    mean, spread = moments[0], moments[1]
    for lane in range(lanes):
        mean[lane], spread[lane] = 0.0, 0.0
    for i in range(size):
        row = tile[i * TILE :]
        for lane in range(lanes):
            mean[lane] += row[lane] * (1.0 / size)
    for i in range(size):
        row = tile[i * TILE :]
        for lane in range(lanes):
            spread[lane] += (row[lane] - mean[lane]) * (row[lane] - mean[lane])
    for lane in range(lanes):
        spread[lane] = 1.0 / math.sqrt(spread[lane] / size + epsilon)
    for i in range(size):
        row = tile[i * TILE :]
        for lane in range(lanes):
            row[lane] = (row[lane] - mean[lane]) * spread[lane]


@inlined
def _by_row(operation: int, pairs: Array, size: int, lanes: int, tile: Array) -> None:
    for i in range(size):
        row, first, second = tile[i * TILE :], pairs[i], pairs[size + i]
        for lane in range(lanes):
            x = np.float64(row[lane])
            clipped = first if x < first else second if x > second else x
            row[lane] = clipped if operation == _CLIP else x * first + second


@kernel
def _run(
    program: Array,
    weights: Array,
    numbers: Array,
    x: Array,
    tiles: Array,
    live: Array,
    moments: Array,
    out: Array,
) -> None:
    """A program's row is an operation, its output size, and where its weights or numbers start."""
    for start in range(0, x.shape[1], TILE):
        lanes, size, side = min(TILE, x.shape[1] - start), len(x), 0
        for i in range(size):
            source, target = x[i, start:], tiles[0, i * TILE :]
            for lane in range(lanes):
                target[lane] = source[lane]
        for step in range(len(program)):
            operation, outputs, at = program[step, 0], program[step, 1], program[step, 2]
            tile = tiles[side]
            if operation == _DENSE:
                size, inputs, side = outputs, size, 1 - side
                dense(weights[at:], inputs, outputs, tile, lanes, live, tiles[side])
            elif operation == _LAYER_NORM:
                _layer_norm(tile, size, numbers[at], lanes, moments)
            elif operation < 0:
                _by_row(operation, numbers[at:], size, lanes, tile)
            else:
                _activate(operation, numbers[at], tile[: size * TILE])
        for i in range(size):
            source, target = tiles[side, i * TILE :], out[i, start:]
            for lane in range(lanes):
                target[lane] = source[lane]


class UnusableLayers(ValueError):
    """Layers that do not fit each other, or weights that are not finite."""


def _per_value(size: int, *parts: Array) -> Array:
    if any(np.size(part) not in (1, size) for part in parts):
        raise UnusableLayers(f"a layer's numbers do not fit its {size} values")
    return np.concatenate([np.broadcast_to(np.ravel(part), size) for part in parts])


def _encoded(layer: Layer, size: int) -> tuple[int, Array]:
    """The operation and the numbers of a layer that gets `size` values."""
    match layer:
        case Dense(weights, bias):
            if weights.shape[1] != size:
                raise UnusableLayers(f"a layer takes {weights.shape[1]} values and gets {size}")
            table = packed(weights, _per_value(len(weights), bias))
            if not np.isfinite(table).all():
                raise UnusableLayers("some weights are NaN or infinite")
            return _DENSE, table
        case Rescale(scale, shift):
            return _RESCALE, _per_value(size, scale, shift)
        case Clip(low, high):
            return _CLIP, _per_value(size, low, high)
        case LayerNorm(epsilon):
            return _LAYER_NORM, np.array([epsilon])
        case Activation(function, alpha):
            return function, np.array([alpha])


class Network:
    """Runs layers on (input, lane) values, giving float32 (output, lane). Threads may share it."""

    def __init__(self, layers: Sequence[Layer], inputs: int) -> None:
        weights, numbers = list[Array]([np.zeros(0)]), list[Array]([np.zeros(0)])
        program = []
        self.inputs = self.outputs = self._widest = inputs
        for layer in layers:
            operation, values = _encoded(layer, self.outputs)
            store = weights if operation == _DENSE else numbers
            self.outputs = output_size([layer], self.outputs)
            self._widest = max(self._widest, self.outputs)
            program.append((operation, self.outputs, sum(map(len, store))))
            store.append(values)
        self._program = (
            np.array(program, np.int64).reshape(-1, 3),
            np.concatenate(weights, dtype=np.float32),
            np.concatenate(numbers, dtype=np.float64),
        )

    def __call__(self, x: Array) -> Array:
        if len(x) != self.inputs:
            raise ValueError(f"the network takes {self.inputs} values and gets {len(x)}")
        size = 2 * (self._widest + ROWS) * TILE
        memory = np.zeros(size + _ALIGNMENT, np.float32)
        first = -memory.ctypes.data % _ALIGNMENT // memory.itemsize
        tiles, live = memory[first : first + size].reshape(2, -1), np.empty(self._widest, np.int64)
        out = np.empty((self.outputs, x.shape[1]), np.float32)
        x = np.require(x, np.float32, ["C", "W"])  # any other layout would be compiled anew
        _run(*self._program, x, tiles, live, np.empty((2, TILE)), out)
        return out


class Branches:
    """Several lists of layers on one input, each giving one output.

    Where all go on from the same first layers with a dense one, that much is run once.
    """

    def __init__(self, branches: Sequence[Sequence[Layer]], inputs: int) -> None:
        shared = 0
        for layers in zip(*branches, strict=False):
            if any(layer is not layers[0] for layer in layers):
                break
            shared += 1
        trunk, tails = list(branches[0][:shared]), [list(b[shared:]) for b in branches]
        heads = [tail[0] for tail in tails if tail and isinstance(tail[0], Dense)]
        size = output_size(trunk, inputs)
        self._rows = [slice(0, size)] * len(tails)
        if len(heads) == len(tails):
            biases = [_per_value(len(head.weights), head.bias) for head in heads]
            trunk.append(Dense(np.vstack([head.weights for head in heads]), np.hstack(biases)))
            edges = np.cumsum([0, *map(len, biases)])
            self._rows = [slice(start, stop) for start, stop in pairwise(edges)]
            tails = [tail[1:] for tail in tails]
        self._trunk = Network(trunk, inputs)
        self._tails = [
            Network(tail, int(rows.stop - rows.start)) if tail else np.asarray
            for tail, rows in zip(tails, self._rows, strict=True)
        ]

    def __call__(self, x: Array) -> list[Array]:
        shared = self._trunk(x)
        return [tail(shared[rows]) for tail, rows in zip(self._tails, self._rows, strict=True)]
