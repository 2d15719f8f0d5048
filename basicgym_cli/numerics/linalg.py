"""Matrix products over lanes, summed in a fixed order. BLAS's order depends on the CPU."""

import functools

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel

_TILE = 256  # lanes per pass, so that the inputs stay in the cache across output rows


@kernel
def _product(weights: Array, bias: Array, x: Array, first: int, lanes: int, out: Array) -> None:
    """out[:, :lanes] = weights @ x[:, first : first + lanes] + bias

    Four rows by four columns at a time: the sixteen weights stay in registers.
    """
    last = len(x) - 1  # it stands in for the padding, whose weights are 0
    for start in range(0, lanes, _TILE):
        count, at = min(_TILE, lanes - start), first + start
        for i in range(0, len(weights), 4):
            a, b, c, d = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
            sum_a, sum_b = out[i, start:], out[i + 1, start:]
            sum_c, sum_d = out[i + 2, start:], out[i + 3, start:]
            a0, b0, c0, d0 = bias[i], bias[i + 1], bias[i + 2], bias[i + 3]
            for lane in range(count):
                sum_a[lane], sum_b[lane], sum_c[lane], sum_d[lane] = a0, b0, c0, d0
            for j in range(0, len(a), 4):
                x0, x1 = x[j, at:], x[min(j + 1, last), at:]
                x2, x3 = x[min(j + 2, last), at:], x[min(j + 3, last), at:]
                a0, a1, a2, a3 = a[j], a[j + 1], a[j + 2], a[j + 3]
                b0, b1, b2, b3 = b[j], b[j + 1], b[j + 2], b[j + 3]
                c0, c1, c2, c3 = c[j], c[j + 1], c[j + 2], c[j + 3]
                d0, d1, d2, d3 = d[j], d[j + 1], d[j + 2], d[j + 3]
                for lane in range(count):
                    p, q, r, s = x0[lane], x1[lane], x2[lane], x3[lane]
                    sum_a[lane] += (a0 * p + a1 * q) + (a2 * r + a3 * s)
                    sum_b[lane] += (b0 * p + b1 * q) + (b2 * r + b3 * s)
                    sum_c[lane] += (c0 * p + c1 * q) + (c2 * r + c3 * s)
                    sum_d[lane] += (d0 * p + d1 * q) + (d2 * r + d3 * s)


@kernel
def _argmax(
    weights: Array,
    bias: Array,
    rows: Array,
    reach: Array,
    x: Array,
    lengths: Array,
    work: Array,
    out: Array,
) -> None:
    """`rows` are the weights' own numbers. From row i on, none exceeds reach[i] . (length, 1)."""
    top = work[4]
    for start in range(0, x.shape[1], _TILE):
        chosen, length = out[start : start + _TILE], lengths[start:]
        for i in range(0, len(rows), 4):
            undecided = i == 0
            for lane in range(len(chosen)):
                undecided |= reach[i, 0] * length[lane] + reach[i, 1] >= top[lane]
            if not undecided:
                break
            _product(weights[i : i + 4], bias[i : i + 4], x, start, len(chosen), work)
            for k in range(i, min(i + 4, len(rows))):
                score, row = work[k - i], rows[k]
                for lane in range(len(chosen)):
                    tied = (score[lane] == top[lane]) & (row < chosen[lane])
                    better = (k == 0) | (score[lane] > top[lane]) | tied
                    chosen[lane] = row if better else chosen[lane]
                    top[lane] = score[lane] if better else top[lane]


def _padded(values: Array) -> Array:
    out = np.zeros([-(-size // 4) * 4 for size in values.shape])
    out[tuple(map(slice, values.shape))] = values
    return out


class Affine:
    """weights @ x + bias in float64, for a finite, contiguous x shaped (component, lane)."""

    def __init__(self, weights: Array, bias: Array | None = None) -> None:
        self._rows = len(weights)
        self._weights = _padded(weights)
        self._bias = _padded(np.zeros(self._rows) if bias is None else bias)

    def __call__(self, x: Array) -> Array:
        out = np.empty((len(self._bias), x.shape[1]))
        _product(self._weights, self._bias, x, 0, x.shape[1], out)
        return out[: self._rows]

    @functools.cached_property
    def _longest_first(self) -> tuple[Array, Array, Array, Array]:
        norms = np.linalg.norm(self._weights[: self._rows], axis=1)
        rows = np.argsort(-norms).astype(np.int32)
        reach = np.stack([norms[rows], np.maximum.accumulate(self._bias[rows][::-1])[::-1]], axis=1)
        reach += 1e-9 * np.abs(reach)  # beyond any rounding, which so cannot change the result
        return _padded(self._weights[rows]), _padded(self._bias[rows]), rows, reach

    def argmax(self, x: Array) -> Array:
        """The first largest row in each lane. Rows too short to win are never computed."""
        out, lengths = np.empty(x.shape[1], np.int32), np.sqrt(np.einsum("ij,ij->j", x, x))
        _argmax(*self._longest_first, x, lengths, np.zeros((5, _TILE)), out)
        return out


def world_normals(generator: np.random.RandomState, *shape: int) -> Array:
    """Standard normals rounded to float32, so that the last bit of libm's log cannot matter."""
    return generator.standard_normal(shape).astype(np.float32).astype(np.float64)
