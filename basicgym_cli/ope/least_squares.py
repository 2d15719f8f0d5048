"""Polynomial features, and ridge regression on any features."""

import numpy as np

from basicgym_cli.numerics.arrays import Array

_MOST_SQUARED = 20  # inputs


def polynomial(x: Array) -> Array:
    """(row, feature): a constant, x and, unless x is wide, then x_i x_j for i <= j."""
    rows, size = x.shape
    squared = size if size <= _MOST_SQUARED else 0
    terms = np.empty((1 + size + squared * (squared + 1) // 2, rows), x.dtype)
    linear, at = terms[1 : 1 + size], 1 + size
    terms[0], linear[:] = 1, x.T
    for i in range(squared):
        np.multiply(linear[i], linear[i:], out=terms[at : at + size - i])
        at += size - i
    return terms.T


def normal_equations(x: Array, y: Array) -> tuple[Array, Array]:
    """x'x and x'y, summed in float64."""
    gram, moment = np.zeros((x.shape[1], x.shape[1])), np.zeros((x.shape[1], y.shape[1]))
    for start in range(0, len(x), 8192):
        block = x[start : start + 8192].astype(np.float64)
        gram += block.T @ block
        moment += block.T @ y[start : start + 8192]
    return gram, moment


def least_squares(x: Array, y: Array, ridge: float = 1e-2) -> Array:
    """Coefficients (feature, output), as float32."""
    gram, moment = normal_equations(x, y)
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moment).astype(np.float32)
