"""Names for the plain data that the layers pass around."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from basicgym_cli.numerics.arrays import Array

Json = dict[str, Any]
ConfigLike = str | os.PathLike[str] | Mapping[str, Any]  # a YAML file, or its keys
Overrides = Mapping[str, Any] | Sequence[str]  # by dotted key, or as KEY=VALUE
# One (component, lane) array per field of the observation space.
Observation = tuple[Array, ...]
# Named columns of whole episodes, each shaped (component, row) or (row,).
Rows = dict[str, Array]


def as_rows(arrays: dict[str, Array]) -> Rows:
    """From a reader's arrays, which are shaped (row, ...). An observation always has components."""
    return {
        name: values.reshape(len(values), -1).T
        if name.startswith("obs") or values.ndim > 1
        else values
        for name, values in arrays.items()
    }


def joined(parts: Iterable[Rows]) -> Rows:
    """One after the other."""
    first, *rest = parts
    if not rest:
        return first
    return {
        name: np.concatenate([part[name] for part in (first, *rest)], axis=-1) for name in first
    }
