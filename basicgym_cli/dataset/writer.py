"""Writing one Parquet file, a row group of whole pieces at a time."""

from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.columns import arrow_schema, to_table
from basicgym_cli.dataset.digest import hash_pieces
from basicgym_cli.numerics.arrays import Array

# Codecs are slow on small random numbers; bit packing is faster and smaller.
_ENCODINGS = {"int32": "DELTA_BINARY_PACKED", "int64": "DELTA_BINARY_PACKED", "bool": "PLAIN"}


def part_name(index: int) -> str:
    return f"part-{index:05d}.parquet"


def parquet_options(fields: Sequence[Field], compression: str) -> dict[str, Any]:
    encodings = {
        column: _ENCODINGS[field.dtype]
        for field in fields
        if field.dtype in _ENCODINGS and not field.is_tensor
        for column in field.columns
        if column not in ("episode", "step")
    }
    return {
        "compression": compression,
        # Dictionaries and statistics cost many times the rest of the write on floats.
        "use_dictionary": False,
        "write_statistics": ["episode"],  # how `select` finds its row groups
        "column_encoding": encodings,
        # A page is copied several times on its way out; a small one stays in the cache.
        "data_page_size": 1 << 16,
        "write_batch_size": 1 << 12,
        "max_rows_per_page": 1 << 17,
        "store_schema": any(field.is_tensor for field in fields),
    }


class PartWriter:
    """Hashes the rows and, unless `path` is None, stores them."""

    def __init__(
        self, path: Path | None, fields: Sequence[Field], piece: int, compression: str
    ) -> None:
        self._path, self._piece = path, piece
        self._schema, self._options = arrow_schema(fields), parquet_options(fields, compression)
        self._writer: pq.ParquetWriter | None = None
        self.rows = self.hash_sum = 0

    def write(self, columns: Sequence[Array | None], info: pa.Table | None) -> None:
        assert columns[0] is not None
        count = len(columns[0])
        self.rows += count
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
