"""Reading what `torch.save` wrote, without importing torch and without running any code."""

import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np

from basicgym_cli.numerics.arrays import Array

_DTYPES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "Long": "<i8", "Bool": "?"}


class PlainUnpickler(pickle.Unpickler):
    """Reads plain data. The only Python objects that it may name are the `allowed` stand-ins."""

    def __init__(self, data: bytes, allowed: Mapping[str, Any] | None = None) -> None:
        super().__init__(io.BytesIO(data))
        self._allowed = allowed or {}

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self._allowed:
            raise pickle.UnpicklingError(
                f"it names the Python object {module}.{name}, which could run code"
            )
        return self._allowed[f"{module}.{name}"]


def _tensor(storage: Array, offset: int, shape: Any, strides: Any, *_: Any) -> Array:
    """NumPy checks that the view lies within the storage."""
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [s * size for s in strides])


class _TensorUnpickler(PlainUnpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._folder = archive, archive.namelist()[0].partition("/")[0]
        allowed = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": _tensor,
            **{f"torch.{kind}Storage": dtype for kind, dtype in _DTYPES.items()},
        }
        super().__init__(archive.read(f"{self._folder}/data.pkl"), allowed)

    def persistent_load(self, pid: Any) -> Array:
        _, dtype, name, *_ = pid
        return np.frombuffer(self._archive.read(f"{self._folder}/data/{name}"), dtype)


def read_tensors(saved: bytes) -> Any:
    """The saved dicts and lists, with NumPy arrays for tensors. Any other object is an error."""
    with zipfile.ZipFile(io.BytesIO(saved)) as archive:
        return _TensorUnpickler(archive).load()
