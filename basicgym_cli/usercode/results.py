"""Checks on what the user's code returns."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.numerics.arrays import Array

_NUMBERS = (Real, Decimal, np.bool_)
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def numbers(who: str, value: Any, shape: tuple[int, ...], lane: int | None = None) -> Array:
    """`value` as an array of exactly this shape. One number may come wrapped in an array."""
    try:
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
    except ValueError:  # ragged
        array = np.array(None)
    if array.dtype == object and all(isinstance(item, _NUMBERS) for item in array.flat):
        array = array.astype(np.float64)  # as from a DataFrame's row of mixed types
    if array.dtype.kind not in "biuf":
        raise UserCodeError(f"{who} returned {value!r:.60}, not numbers", lane)
    if array.shape != shape and (shape or array.size != 1):
        wanted = f"shape {shape}" if shape else "one number"
        raise UserCodeError(f"{who} returned shape {array.shape}, not {wanted}", lane)
    return array.reshape(shape)


def refuse_where(bad: Array, values: Array, message: str) -> None:
    """Name the first lane (the first axis) with a bad value. `message` has {} for the value."""
    if np.count_nonzero(bad):  # on a few lanes, far quicker than `any`
        first = tuple(np.argwhere(bad)[0])
        shown = "NaN" if values[first] != values[first] else str(values[first])
        raise UserCodeError(message.replace("{}", shown), int(first[0]))


def finite(who: str, values: Array) -> Array:
    refuse_where(
        ~(np.abs(values) <= _FLOAT32_MAX), values, f"{who} returned {{}}, not a number within ±3e38"
    )
    return values
