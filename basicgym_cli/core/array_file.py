"""Arrays in the user's .npy and .npz files, read a piece at a time. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.numerics.arrays import Array

_PIECE = 1 << 18  # numbers
_LARGEST = 3e38  # as for what code returns
_DAMAGE = (ValueError, EOFError, OSError, TokenError, zipfile.BadZipFile, zlib.error)


@contextmanager
def reading(path: Path, saved_with: str) -> Iterator[None]:
    """Name the file in the block's errors. `saved_with` is the call that writes its format."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{path.name}: {error}", *error.key) from None
    except _DAMAGE as error:
        raise ConfigError(
            f"{path.name} is damaged, or was not saved with {saved_with}: {error}"
        ) from None


def entry(name: str, index: tuple[int, ...] | Array) -> str:
    """As a user would type it: transitions[3, 0]."""
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name


class StoredArray:
    """An array of numbers in an open .npy stream. It can be read once, in one of three ways.

    Values come as float64, and an index is a position in row-major order.
    """

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self.name, self._stream = name, stream
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        self.shape, self._by_column, self.dtype = read_header(stream)
        self.size = math.prod(self.shape)
        if self.dtype.kind not in "biuf":
            raise ConfigError(
                f"{name} holds {self.dtype.name} values, not numbers; "
                "save it as one dense array of floats (a sparse matrix has .toarray())"
            )
        if self.size > limits.ARRAY_NUMBERS:
            raise ConfigError(
                f"{name} has {self.size:,} numbers; the limit is {limits.ARRAY_NUMBERS:,}"
            )

    def entry(self, index: int) -> str:
        return entry(self.name, np.array(np.unravel_index(index, self.shape)))

    def _row_major(self, stored: Array) -> Array:
        if not self._by_column:
            return stored
        return np.ravel_multi_index(np.unravel_index(stored, self.shape, "F"), self.shape)

    def _pieces(self, lowest: float) -> Iterator[tuple[int, Array]]:
        """Each piece in the file's order, after its position. Values are checked on the way."""
        for start in range(0, self.size, _PIECE):
            count = min(_PIECE, self.size - start)
            data = self._stream.read(count * self.dtype.itemsize)
            values = np.frombuffer(data, self.dtype, count).astype(np.float64)
            if len(bad := np.flatnonzero(~((values >= lowest) & (values <= _LARGEST)))):
                value, where = values[bad[0]], self.entry(self._row_major(start + bad[:1])[0])
                shown = "NaN" if math.isnan(value) else f"{value:g}"
                raise ConfigError(
                    f"{where} is {shown}, not a number from {lowest:g} to {_LARGEST:g}"
                )
            yield start, values

    def whole(self, lowest: float = -_LARGEST) -> Array:
        """The array. The caller has checked its shape."""
        values = np.concatenate([np.empty(0), *(values for _, values in self._pieces(lowest))])
        return values.reshape(self.shape, order="F" if self._by_column else "C").copy("C")

    def positive(self, most: int) -> tuple[Array, Array]:
        """The indices and values of the entries that are not 0, in order. None may be negative."""
        indices, found, count = [], [], 0
        for start, values in self._pieces(0.0):
            at = np.flatnonzero(values)
            indices.append(self._row_major(start + at))
            found.append(values[at])
            if (count := count + len(at)) > most:
                raise ConfigError(f"{self.name} has more than {most:,} entries that are not 0")
        index = np.concatenate(indices)
        order = index.argsort(kind="stable")
        return index[order], np.concatenate(found)[order]

    def take(self, index: Array) -> Array:
        """The values at these indices."""
        if self._by_column:
            index = np.ravel_multi_index(np.unravel_index(index, self.shape), self.shape, order="F")
        order, taken = index.argsort(kind="stable"), np.empty(len(index))
        index = index[order]
        for start, values in self._pieces(-_LARGEST):
            within = slice(*index.searchsorted([start, start + len(values)]))
            taken[order[within]] = values[index[within] - start]
        return taken


def refuse_unless_one(name: str, totals: Array, used: Array | bool = True) -> None:
    """`totals` are the sums of rows of probabilities. Those in float32 pass."""
    if len(bad := np.argwhere((np.abs(totals - 1) > 1e-5) & used)):
        raise ConfigError(f"{entry(name, bad[0])} sums to {totals[tuple(bad[0])]:.6g}, not 1")
