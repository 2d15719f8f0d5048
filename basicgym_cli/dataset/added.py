"""Columns that are read with a dataset's rows, but are no part of its files."""

import tempfile
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from basicgym_cli.core.spaces import Field, row_bytes
from basicgym_cli.core.types import Rows
from basicgym_cli.dataset.columns import arrow_schema, flat_columns, to_array, to_table
from basicgym_cli.numerics.arrays import Array

_IN_MEMORY_BYTES = 8 << 20


def _room(count: int, dtype: str, is_large: bool) -> Array:
    if not is_large:
        return np.empty(count, dtype)
    with tempfile.TemporaryFile() as file:  # it lasts as long as its mapping
        return np.memmap(file, dtype, "w+", shape=count)


class AddedColumns:
    """Values of `fields` for up to `rows` rows. Many are kept in a temporary file."""

    def __init__(self, fields: Sequence[Field], rows: int) -> None:
        self._fields, self._schema = fields, arrow_schema(fields)
        is_large = rows * row_bytes(fields) > _IN_MEMORY_BYTES
        self._values: dict[str, Array] = {}
        for field in fields:
            block = _room(field.size * rows, field.dtype, is_large).reshape(field.size, rows)
            self._values |= zip(field.columns, block, strict=True)
        self._starts: list[Array] = []  # each episode's number, and the place of its first row
        self._used = 0

    @property
    def names(self) -> set[str]:
        return set(self._values)

    def append(self, rows: Rows) -> None:
        """Keep these whole episodes, which follow the earlier ones."""
        start, self._used = self._used, self._used + len(rows["step"])
        given = flat_columns(self._fields, rows)
        for kept, values in zip(self._values.values(), given, strict=True):
            kept[start : self._used] = values
        firsts = np.flatnonzero(rows["step"] == 0)
        self._starts.append(np.array([rows["episode"][firsts], firsts + start]))

    def finish(self) -> None:
        self._episodes, self._first_rows = np.hstack(self._starts)
        self._starts = []

    def joined(self, table: pa.Table, wanted: Sequence[str]) -> pa.Table:
        """`table`, which has `episode` and `step`, with the wanted ones of these columns."""
        names = [name for name in dict.fromkeys(wanted) if name in self._values]
        if not names:
            return table
        episode = self._episodes.searchsorted(to_array(table["episode"], "int64"))
        at = self._first_rows[episode] + to_array(table["step"], "int32")
        schema = pa.schema([self._schema.field(name) for name in names])
        own = to_table(schema, [np.asarray(self._values[name])[at] for name in names], len(at))
        stored = {name: table[name] for name in table.column_names}
        return pa.table(stored | {name: own[name] for name in names})
