"""The way between engine arrays and Arrow tables."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from basicgym_cli.core.spaces import NULL, Field
from basicgym_cli.core.types import Rows
from basicgym_cli.numerics.arrays import Array

# pyarrow spends over eight bytes of scratch on each value of a tensor; this many fit in the cache.
_CHUNK_VALUES = 1 << 16


def chunk_rows(fields: Iterable[Field]) -> int | None:
    """How many rows Parquet should encode or decode at a time. None if any number will do."""
    largest = max((field.size for field in fields if field.is_tensor), default=0)
    return max(1, _CHUNK_VALUES // largest) if largest else None


def arrow_schema(fields: Sequence[Field]) -> pa.Schema:
    columns = []
    for field in fields:
        kind = pa.float64() if field.dtype == NULL else pa.from_numpy_dtype(field.dtype)
        if field.is_tensor:  # not Arrow's tensor type, which Hugging Face's `datasets` refuses
            kind = pa.list_(pa.field("element", kind, nullable=False), field.size)
        columns += [pa.field(name, kind, nullable=field.dtype == NULL) for name in field.columns]
    return pa.schema(columns)


def flat_columns(fields: Sequence[Field], rows: Rows) -> list[Array | None]:
    """One contiguous array per stored column, rows first. None stands for nulls."""
    columns: list[Array | None] = []
    for field in fields:
        if field.dtype == NULL:
            columns.append(None)
        elif field.is_tensor:
            columns.append(np.ascontiguousarray(rows[field.name].T))
        else:
            columns.extend(np.ascontiguousarray(rows[field.name]).reshape(field.size, -1))
    return columns


def _to_arrow(values: Array, kind: pa.DataType) -> pa.Array:
    if values.ndim == 2:
        items = _to_arrow(values.ravel(), kind.value_type)
        return pa.FixedSizeListArray.from_arrays(items, type=kind)
    # pa.array would import pandas, which takes longer than a small run.
    data = np.packbits(values, bitorder="little") if values.dtype == np.bool_ else values
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(data)])


def to_table(schema: pa.Schema, columns: Sequence[Array | None], count: int) -> pa.Table:
    arrays = [
        pa.nulls(count, kind) if values is None else _to_arrow(values, kind)
        for values, kind in zip(columns, schema.types, strict=True)
    ]
    return pa.Table.from_batches([pa.RecordBatch.from_arrays(arrays, schema=schema)])


def _storage(column: pa.Array) -> pa.Array:
    """A tensor column has Arrow's tensor type in `to_arrow`, and in the files of release 0.1.0."""
    return column.storage if isinstance(column.type, pa.BaseExtensionType) else column


def with_shapes(fields: Sequence[Field], table: pa.Table) -> pa.Table:
    """The table with Arrow's tensor type, which knows its shape, on each tensor column."""
    for field in fields:
        if field.is_tensor and field.name in table.column_names:
            kind = pa.fixed_shape_tensor(pa.from_numpy_dtype(field.dtype), field.shape)
            lists = (_storage(chunk).cast(kind.storage_type) for chunk in table[field.name].chunks)
            table = table.set_column(
                table.column_names.index(field.name),
                pa.field(field.name, kind, nullable=False),
                pa.chunked_array(map(kind.wrap_array, lists), kind),
            )
    return table


def to_array(column: pa.Array | pa.ChunkedArray, dtype: str) -> Array:
    """One stored column without nulls, as (row,) or, for a tensor, (row, size)."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    column = _storage(column)
    if pa.types.is_fixed_size_list(column.type):
        return to_array(column.flatten(), dtype).reshape(len(column), column.type.list_size)
    if not len(column):
        return np.empty(0, dtype)
    data, span = column.buffers()[1], slice(column.offset, column.offset + len(column))
    if dtype == "bool":
        return np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")[span].view(np.bool_)
    return np.frombuffer(data, dtype, span.stop)[span]


def table_columns(fields: Sequence[Field], table: pa.Table) -> list[Array | None]:
    """The inverse of `to_table`."""
    return [
        None if field.dtype == NULL else to_array(table[name], field.dtype)
        for field in fields
        for name in field.columns
    ]


def field_array(field: Field, table: pa.Table) -> Array:
    """A field's values, shaped (row, *field.shape). Nulls become NaN."""
    if field.dtype == NULL:
        return np.full(len(table), np.nan)
    columns = [to_array(table[name], field.dtype) for name in field.columns]
    return np.array(columns).T if len(field.shape) == 1 else columns[0].reshape(-1, *field.shape)
