"""Spaces as named fields and as JSON. Gymnasium's classes are the form in memory."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from basicgym_cli.core.errors import ConfigError

NULL = "null"  # the dtype of a pscore that does not exist; stored as float64 nulls


@dataclass(frozen=True)
class Field:
    """One array per row. Rank 1 is stored as numbered columns, any other rank as one column."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    categories: range | None = None  # the values of a Discrete

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    @property
    def is_tensor(self) -> bool:
        return len(self.shape) > 1

    @property
    def columns(self) -> list[str]:
        return (
            [f"{self.name}_{i}" for i in range(self.size)] if len(self.shape) == 1 else [self.name]
        )


def row_bytes(fields: Sequence[Field]) -> int:
    return sum(field.nbytes for field in fields if field.dtype != NULL)


def children(space: Space[Any]) -> list[tuple[Any, Space[Any]]] | None:
    if isinstance(space, spaces.Dict):
        return list(space.spaces.items())
    return list(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else None


def leaves(space: Space[Any], path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each array-like part of a space, with the keys that lead to it."""
    parts = children(space)
    if parts is None:
        yield path, space
    for key, part in parts or ():
        yield from leaves(part, (*path, key))


def parts_of(space: Space[Any], value: Any) -> list[Any]:
    """A value of the space as one part per leaf: the inverse of `nest`."""
    return [functools.reduce(operator.getitem, path, value) for path, _ in leaves(space)]


def nest(space: Space[Any], values: Iterator[Any]) -> Any:
    """Put one value per leaf into the dicts and tuples of the space."""
    parts = children(space)
    if parts is None:
        return next(values)
    nested = {key: nest(part, values) for key, part in parts}
    return nested if isinstance(space, spaces.Dict) else tuple(nested.values())


def observation_fields(space: Space[Any]) -> tuple[Field, ...]:
    fields = []
    for path, leaf in leaves(space):
        name = "_".join(["obs", *map(str, path)])
        values = None
        if isinstance(leaf, spaces.Discrete):
            values = range(int(leaf.start), int(leaf.start + leaf.n))
        fields.append(Field(name, tuple(map(int, leaf.shape)), np.dtype(leaf.dtype).name, values))
    if not fields or not all(field.size for field in fields):
        raise ConfigError(f"cannot log the empty observation space {space}")
    return tuple(fields)


def _bounds(values: Any) -> Any:
    """One value if all are equal. JSON has no infinity, so that becomes None."""
    values = np.asarray(values)
    if values.size and (values == values.flat[0]).all():
        values = np.asarray(values.flat[0])
    return np.where(np.isinf(values), np.array(None), values.astype(object)).tolist()


def describe(space: Any) -> dict[str, Any]:
    """A Gymnasium or legacy gym space as JSON. Other kinds of space are refused by name."""
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if "Box" in kinds:
        bounds = {"low": _bounds(space.low), "high": _bounds(space.high)}
        return {"type": "box", "shape": list(space.shape), "dtype": space.dtype.name, **bounds}
    if "Discrete" in kinds:
        return {"type": "discrete", "n": int(space.n), "start": int(getattr(space, "start", 0))}
    if "MultiDiscrete" in kinds:
        start = getattr(space, "start", np.zeros_like(space.nvec))
        counts = {"nvec": space.nvec.tolist(), "start": start.tolist()}
        return {"type": "multi_discrete", "dtype": space.dtype.name, **counts}
    if "MultiBinary" in kinds:
        return {"type": "multi_binary", "shape": list(space.shape)}
    if "Dict" in kinds:
        parts = [describe(part) for part in space.spaces.values()]
        return {"type": "dict", "keys": list(space.spaces), "spaces": parts}
    if "Tuple" in kinds:
        return {"type": "tuple", "spaces": [describe(part) for part in space.spaces]}
    raise ConfigError(
        f"cannot log a {type(space).__name__} space. "
        "Allowed: Box, Discrete, MultiDiscrete, MultiBinary, Dict, Tuple"
    )


def _filled(bounds: Any, missing: float, spec: dict[str, Any]) -> Any:
    values = np.array(bounds, object)
    values = np.where(np.equal(values, np.array(None)), missing, values).astype(spec["dtype"])
    return np.broadcast_to(values, spec["shape"]).copy()


def restore(spec: dict[str, Any]) -> Space[Any]:
    """The inverse of `describe`."""
    match spec["type"]:
        case "box":
            low, high = _filled(spec["low"], -np.inf, spec), _filled(spec["high"], np.inf, spec)
            return spaces.Box(low, high, tuple(spec["shape"]), spec["dtype"])
        case "discrete":
            return spaces.Discrete(spec["n"], start=spec["start"])
        case "multi_discrete":
            return spaces.MultiDiscrete(spec["nvec"], spec["dtype"], start=spec["start"])
        case "multi_binary":
            shape = spec["shape"]
            return spaces.MultiBinary(shape[0] if len(shape) == 1 else shape)
        case "dict":
            return spaces.Dict(list(zip(spec["keys"], map(restore, spec["spaces"]), strict=True)))
    return spaces.Tuple(map(restore, spec["spaces"]))
