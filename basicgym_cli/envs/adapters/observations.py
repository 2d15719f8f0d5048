"""Copying a foreign env's observations into our own arrays, and checking them against its space."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.spaces import Field, leaves
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.usercode.results import numbers, refuse_where

Store = Callable[[int, Any], None]


def _field_store(who: str, field: Field, buffer: Array) -> Store:
    shape, dtype, ndarray = field.shape, buffer.dtype, np.ndarray
    scalars = () if field.categories is None else (int, bool, dtype.type)
    floats = (np.dtype(np.float32), np.dtype(np.float64)) if dtype.kind == "f" else ()

    def store(lane: int, value: Any) -> None:
        if type(value) is ndarray:
            is_clean = value.shape == shape and (value.dtype is dtype or value.dtype in floats)
        else:
            is_clean = type(value) in scalars
        if is_clean:
            buffer[lane] = value
        else:
            array = numbers(who, [value] if shape == (1,) and np.ndim(value) == 0 else value, shape)
            with np.errstate(invalid="ignore"):
                buffer[lane] = array
            if dtype.kind != "f" and not np.array_equal(buffer[lane], array):
                raise UserCodeError(f"{who} has values that its space's {dtype} cannot hold")

    return store


class ObservationCopier:
    """`store(lane, obs)` copies one lane's observation, and `take` gives all that were stored."""

    def __init__(self, who: str, space: Space[Any], fields: Sequence[Field], lanes: int) -> None:
        self._who, self._fields, self.lanes = who, fields, lanes
        self._buffers = [np.empty((lanes, *field.shape), field.dtype) for field in fields]
        self._by_component = [buffer.reshape(lanes, -1).T for buffer in self._buffers]
        self._parts = [
            (path, _field_store(f"{who}'s {field.name}", field, buffer))
            for (path, _), field, buffer in zip(leaves(space), fields, self._buffers, strict=True)
        ]
        path, store = self._parts[0]
        self.store: Store = self._store_parts if path else store

    def _store_parts(self, lane: int, obs: Any) -> None:
        for path, store in self._parts:
            part = obs
            try:
                for key in path:
                    part = part[key]
            except LookupError, TypeError:
                raise UserCodeError(
                    f"{self._who}'s observation has no entry {list(path)}"
                ) from None
            store(lane, part)

    def take(self, lanes: int) -> Observation:
        """The first lanes, checked, as new arrays."""
        obs = []
        for field, buffer in zip(self._fields, self._by_component, strict=True):
            values = buffer[:, :lanes].copy("F" if field.is_tensor else "C")
            self._check(field, values.T)
            obs.append(values)
        return tuple(obs)

    def _check(self, field: Field, values: Array) -> None:
        who, name = self._who, field.name
        if allowed := field.categories:
            listed: Any = values[:, 0].tolist()  # on a few lanes, Python is faster than NumPy
            if min(listed) < allowed.start or max(listed) >= allowed.stop:
                outside = (values < allowed.start) | (values >= allowed.stop)
                refuse_where(
                    outside, values, f"{who} returned {name} {{}}, outside its Discrete space"
                )
        elif values.dtype.kind == "f":
            refuse_where(np.isnan(values), values, f"{who} returned {{}} in {name}")
