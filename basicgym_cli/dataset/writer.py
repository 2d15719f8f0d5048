"""Writing one Parquet file, a row group of whole pieces at a time."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from gymnasium import spaces

from basicgym_cli.core.spaces import Field, leaves, observation_fields
from basicgym_cli.dataset.columns import arrow_schema, chunk_rows, to_table
from basicgym_cli.dataset.digest import hash_pieces
from basicgym_cli.numerics.arrays import Array

# Codecs are slow on small random numbers; bit packing is faster and smaller.
_ENCODINGS = {"int32": "DELTA_BINARY_PACKED", "int64": "DELTA_BINARY_PACKED", "bool": "PLAIN"}
_MOST_PACKED = 1 << 20  # values apart; fastparquet misreads or crashes on wide packed differences


def part_name(index: int) -> str:
    return f"part-{index:05d}.parquet"


def _narrow_fields(observation_space: Any) -> set[str]:
    """The names of the fields whose values are known to lie close together."""
    names = {"action"}
    parts = (leaf for _, leaf in leaves(observation_space))
    for field, part in zip(observation_fields(observation_space), parts, strict=True):
        if isinstance(part, spaces.Box):
            width = float(part.high.max()) - float(part.low.min())
        else:
            width = np.max(getattr(part, "nvec", len(field.categories or ())))
        if width <= _MOST_PACKED:
            names |= {field.name, f"next_{field.name}"}
    return names


def parquet_options(
    fields: Sequence[Field], observation_space: Any, compression: str
) -> dict[str, Any]:
    """What `pyarrow.parquet` is given for a dataset with these fields."""
    narrow = _narrow_fields(observation_space)
    encodings = {
        column: _ENCODINGS[field.dtype]
        for field in fields
        if not field.is_tensor
        if field.dtype == "bool" or (field.dtype in _ENCODINGS and field.name in narrow)
        for column in field.columns
    }
    return {
        "compression": compression,
        # Dictionaries and statistics cost many times the rest of the write on floats.
        "use_dictionary": False,
        "write_statistics": ["episode"],  # how `select` finds its row groups
        "data_page_version": "1.0",  # in 2.0, fastparquet misreads packed numbers
        "column_encoding": encodings,
        # A page is copied several times on its way out; a small one stays in the cache.
        "data_page_size": 1 << 16,
        "write_batch_size": 1 << 12,
        "max_rows_per_page": 1 << 17,
        "store_schema": any(field.is_tensor for field in fields),
    }


def _pandas_types(fields: Sequence[Field]) -> str:
    """With neither this nor statistics, fastparquet gives whole numbers and flags as floats."""
    columns = [
        {"name": name, "pandas_type": field.dtype, "numpy_type": field.dtype, "metadata": None}
        for field in fields
        if not field.is_tensor and re.match("u?int|bool", field.dtype)
        for name in field.columns
    ]
    return json.dumps({"index_columns": [], "columns": columns})


class PartWriter:
    """Hashes the rows and, unless `path` is None, stores them."""

    def __init__(
        self, path: Path | None, fields: Sequence[Field], piece: int, options: dict[str, Any]
    ) -> None:
        self._path, self._fields, self._piece = path, fields, piece
        self._schema, self._options = arrow_schema(fields), options
        self._writer: pq.ParquetWriter | None = None
        self.rows = self.hash_sum = self.last_length = 0

    def write(self, columns: Sequence[Array | None], info: pa.Table | None) -> None:
        assert columns[0] is not None
        count = len(columns[0])
        self.rows += count
        self.last_length = count - int(columns[0].searchsorted(columns[0][-1]))
        self.hash_sum = (self.hash_sum + hash_pieces(columns, info, self._piece)) % 2**128
        if self._path is None:
            return
        table = to_table(self._schema, columns, count)
        for field in info.schema if info is not None else ():
            table = table.append_column(field, info[field.name])  # type: ignore[index]
        if self._writer is None:
            # Pages are small, and the kernel takes large writes in half the time.
            self._sink = pa.BufferedOutputStream(pa.OSFile(str(self._path), "wb"), 1 << 20)
            self._writer = pq.ParquetWriter(self._sink, table.schema, **self._options)
            self._writer.add_key_value_metadata({"pandas": _pandas_types(self._fields)})
        if at_once := chunk_rows(self._fields):
            table = pa.Table.from_batches(table.to_batches(at_once))
        self._writer.write_table(table, row_group_size=count)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._writer is not None:
            with self._sink:
                self._writer.is_open = error is None  # a failed file gets no footer
                self._writer.close()
