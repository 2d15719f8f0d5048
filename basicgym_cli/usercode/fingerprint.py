"""All that an object holds, as bytes to compare. They are never loaded."""

import io
import math
import pickle
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from basicgym_cli.usercode.holdings import attributes_of, is_users_class


class _Pickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, np.random.Generator | EnvSpec):  # seeded anew, or no part of the rules
            return tuple, ()
        if isinstance(item, type | FunctionType | ModuleType) and item not in (tuple, int):
            return int, (id(item),)  # it may have no name that imports
        if isinstance(type(item).__getstate__, FunctionType) and is_users_class(type(item)):
            return tuple, (), attributes_of(item)  # theirs may hide state, or change the object
        return NotImplemented


class _Bounded(io.BytesIO):
    def __init__(self, most: float) -> None:
        self._most = most

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self._most:
            raise OverflowError
        return super().write(data)


def fingerprint(item: Any, most_bytes: float = math.inf) -> bytes:
    """Equal bytes mean equal contents, though not the reverse.

    Raises on what pickle cannot see, and as soon as there are over `most_bytes`.
    """
    stream = _Bounded(most_bytes)
    _Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(item)
    return stream.getvalue()
