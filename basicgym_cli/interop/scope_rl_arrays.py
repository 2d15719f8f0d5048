"""Arrays that steer SCOPE-RL's own formulas to the right result. They hold ordinary values."""

from typing import Any

import numpy as np

from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.models import TrueValue
from basicgym_cli.numerics.arrays import Array


class KeepsFloats(np.ndarray[Any, Any]):
    """Answers `astype(int)` with its values unchanged."""

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        plain = np.asarray(self)
        return plain.copy() if dtype is int else plain.astype(dtype, *args, **kwargs)


class _WideProducts(np.ndarray[Any, Any]):
    """Float64, which torch can take, but its products are in extended precision."""

    def __array_wrap__(self, array: Any, context: Any = None, is_scalar: bool = False, /) -> Any:
        """What is computed from it is an ordinary array or number."""
        return np.asarray(array)[()] if is_scalar else np.asarray(array)

    def cumprod(self, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
        return np.asarray(self).cumprod(axis, np.longdouble, out)

    def prod(self, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        return np.asarray(self).prod(axis, np.longdouble)


def probability_type(pscore: Array, steps: int) -> type[Array]:
    """The array type in which a whole episode's product of pscores is still a number."""
    extent = np.abs(np.log(pscore).reshape(-1, steps).cumsum(axis=1)).max()
    for kind, dtype in ((np.ndarray, np.float64), (_WideProducts, np.longdouble)):
        if extent < 0.8 * -np.log(np.finfo(dtype).tiny):
            return kind
    raise UsageError(
        "SCOPE-RL's weights would underflow on episodes this long; basicgym's evaluate does not"
    )


class _TrueReturns(np.ndarray[Any, Any]):
    """SCOPE-RL's relative error forgets to average these. In that formula they are their mean."""

    value: float | None = None  # not passed on to slices or copies

    def mean(self, *args: Any, **kwargs: Any) -> Any:
        if self.value is None or args or any(kwargs.values()):
            return np.asarray(self).mean(*args, **kwargs)
        return np.float64(self.value)

    def __array_ufunc__(self, ufunc: Any, method: Any, *inputs: Any, **kwargs: Any) -> Any:
        is_error = ufunc in (np.subtract, np.divide) and np.ndim(inputs[0]) == 0
        if is_error and self.value is not None:
            return ufunc(inputs[0], self.value)
        if "out" in kwargs:
            kwargs["out"] = tuple(map(np.asarray, kwargs["out"]))
        return getattr(ufunc, method)(*map(np.asarray, inputs), **kwargs)


def _with_mean(quantiles: Array, mean: float) -> Array:
    """Each moves the same share of the way to its neighbour. What is left lies in the far tail."""
    missing = len(quantiles) * mean - quantiles.sum()
    way = 1 if missing >= 0 else -1  # downwards, all is mirrored
    gaps = abs(np.diff(quantiles[::way], append=quantiles[::way][-1]))
    moves = gaps * min(abs(missing) / gaps.sum(), 1) if gaps.any() else gaps
    moves[-1] += max(abs(missing) - gaps.sum(), 0)
    return quantiles + way * moves[::way]


def true_returns(truth: TrueValue, logged_returns: Array) -> Array:
    """Equally likely returns, with the true quantiles and exactly the true mean."""
    points = _with_mean(np.array(truth.quantiles or [truth.value]), truth.value)
    # The logged returns are its default bin edges, and a bin counts as its upper edge. So a return
    # on an edge goes just below it; but nothing may lie below the lowest.
    edges = np.unique(logged_returns)
    margin = 1e-11 * np.abs(edges).max()
    near = edges[np.minimum(edges.searchsorted(points - margin), len(edges) - 1)]
    below = np.maximum(np.nextafter(near, -np.inf), edges[0])
    returns = np.where(abs(near - points) <= margin, below, points).view(_TrueReturns)
    returns.value = truth.value
    return returns
