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

    def store(lane: int, value: Any) -> None:
        if type(value) is ndarray:
            is_clean = value.dtype is dtype and value.shape == shape
        else:
            is_clean = type(value) is int and field.categories is not None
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
    def __init__(self, space: Space[Any], fields: Sequence[Field]) -> None:
        self._fields = fields
        self._paths = [path for path, _ in leaves(space)]

    def begin(self, who: str, lanes: int) -> tuple[list[Array], Store]:
        """New buffers, and a function that copies one lane's observation into them."""
        buffers = [np.empty((lanes, *field.shape), field.dtype) for field in self._fields]
        stores = [
            _field_store(f"{who}'s {field.name}", field, buffer)
            for field, buffer in zip(self._fields, buffers, strict=True)
        ]
        if self._paths == [()]:
            return buffers, stores[0]

        def store_parts(lane: int, obs: Any) -> None:
            for path, store in zip(self._paths, stores, strict=True):
                part = obs
                try:
                    for key in path:
                        part = part[key]
                except (LookupError, TypeError):
                    raise UserCodeError(f"{who}'s observation has no entry {list(path)}") from None
                store(lane, part)

        return buffers, store_parts

    def finish(self, who: str, buffers: list[Array]) -> Observation:
        obs = []
        for field, buffer in zip(self._fields, buffers, strict=True):
            if buffer.dtype.kind == "f":
                refuse_where(np.isnan(buffer), buffer, f"{who} returned {{}} in {field.name}")
            elif values := field.categories:
                outside = (buffer < values.start) | (buffer >= values.stop)
                refuse_where(
                    outside, buffer, f"{who} returned {field.name} {{}}, outside its Discrete space"
                )
            by_component = buffer.reshape(len(buffer), -1).T
            obs.append(by_component if field.is_tensor else np.ascontiguousarray(by_component))
        return tuple(obs)
