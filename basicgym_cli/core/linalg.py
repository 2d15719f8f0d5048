"""Matrix products over lanes, summed in a fixed order. BLAS's order depends on the CPU."""

import numpy as np

from basicgym_cli.core.contracts import Array
from basicgym_cli.core.jit import inlined, kernel

_TILE = 256  # lanes per pass, so that the inputs stay in the cache across output rows


@inlined
def _affine_row(weights: Array, bias: float, x: Array, start: int, total: Array) -> None:
    """total = bias + weights @ x[:, start : start + len(total)]"""
    lanes = len(total)
    for lane in range(lanes):
        total[lane] = bias
    grouped = len(weights) // 4 * 4
    for j in range(0, grouped, 4):
        w0, w1, w2, w3 = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        x0, x1, x2, x3 = x[j][start:], x[j + 1][start:], x[j + 2][start:], x[j + 3][start:]
        for lane in range(lanes):
            total[lane] += (w0 * x0[lane] + w1 * x1[lane]) + (w2 * x2[lane] + w3 * x3[lane])
    for j in range(grouped, len(weights)):
        w0, x0 = weights[j], x[j][start:]
        for lane in range(lanes):
            total[lane] += w0 * x0[lane]


@kernel
def _affine(weights: Array, bias: Array, x: Array, out: Array) -> None:
    for start in range(0, x.shape[1], _TILE):
        for i in range(len(weights)):
            _affine_row(weights[i], bias[i], x, start, out[i][start : start + _TILE])


@kernel
def _affine_argmax(weights: Array, bias: Array, x: Array, work: Array, out: Array) -> None:
    for start in range(0, x.shape[1], _TILE):
        chosen = out[start : start + _TILE]
        score, top = work[0][: len(chosen)], work[1]
        for i in range(len(weights)):
            _affine_row(weights[i], bias[i], x, start, score)
            for lane in range(len(chosen)):
                better = (i == 0) | (score[lane] > top[lane])
                chosen[lane] = i if better else chosen[lane]
                top[lane] = score[lane] if better else top[lane]


def affine(weights: Array, bias: Array, x: Array) -> Array:
    """weights @ x + bias in float64, for x shaped (component, lane)."""
    out = np.empty((len(weights), x.shape[1]))
    _affine(weights, bias, x, out)
    return out


def affine_argmax(weights: Array, bias: Array, x: Array) -> Array:
    """The first largest row of `affine` in each lane, without storing the rows."""
    out = np.empty(x.shape[1], np.int32)
    _affine_argmax(weights, bias, x, np.empty((2, _TILE)), out)
    return out


def world_normals(generator: np.random.RandomState, *shape: int) -> Array:
    """Standard normals rounded to float32, so that the last bit of libm's log cannot matter."""
    return generator.standard_normal(shape).astype(np.float32).astype(np.float64)
