"""Copying the part of a foreign env's info that `record` asks for, as plain values."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_PLAIN = (bool, int, float, str)


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if type(value) in _PLAIN or value is None:
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.copy()  # far smaller than its list, while it waits for its file
    if hasattr(value, "tolist"):  # NumPy's numbers, and tensors
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _chosen(info: Mapping[Any, Any], keys: Sequence[str]) -> dict[Any, Any]:
    """A key with dots may be one key, or lead into nested dicts."""
    found = {}
    for key, value in info.items():
        name = str(key.name if isinstance(key, enum.Enum) else key)
        inner = [
            wanted.removeprefix(f"{name}.") for wanted in keys if wanted.startswith(f"{name}.")
        ]
        if name in keys:
            found[key] = value
        elif inner and isinstance(value, Mapping):
            found[key] = _chosen(value, inner)
    return found


def copy_of_info(info: Any, keys: Sequence[str]) -> Any:
    """All of `info` if no keys are given. An Enum becomes its name."""
    return _plain(_chosen(info, keys) if keys and isinstance(info, Mapping) else info)


def _is_storable(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_is_storable, value)) and len({type(v) is str for v in value}) < 2
    return isinstance(value, (*_PLAIN, np.ndarray)) and not (type(value) is int and value >= 2**63)


def _without_objects(info: dict[Any, Any]) -> dict[Any, Any]:
    return {
        key: _without_objects(value) if isinstance(value, dict) else value
        for key, value in info.items()
        if isinstance(value, dict) or _is_storable(value)
    }


def copy_of_start_info(info: Any, keys: Sequence[str]) -> Any:
    """Reset often hands out objects, such as its settings. They are left out unless asked for."""
    copied = copy_of_info(info, keys)
    return copied if keys or not isinstance(copied, dict) else _without_objects(copied)
