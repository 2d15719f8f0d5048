"""`record: [info]`: an env's info dicts as nullable columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.core.types import Rows


def _entries(info: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if isinstance(info, Mapping):
        for key, value in info.items():
            yield from _entries(value, f"{prefix}_{key}")
    elif info is not None:
        yield prefix, info.tolist() if isinstance(info, np.ndarray) else info


def _is_storable(kind: pa.DataType) -> bool:
    if pa.types.is_list(kind):
        return _is_storable(kind.value_type)
    return kind in (pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string())


def _unstorable(name: str, cause: object) -> BasicGymError:
    return BasicGymError(
        f"cannot record {name}: {cause}. An info key must always hold numbers, booleans, text, "
        "or lists of one of these. To leave a key out, name the others, as in `record: [info.KEY]`"
    )


def _row(info: Any, start_info: Any) -> dict[str, Any]:
    row = {}
    for name, value in chain(_entries(info, "info"), _entries(start_info, "start_info")):
        if name in row:
            raise BasicGymError(f"two info keys would both be recorded as {name}; rename one")
        row[name] = value
    return row


def info_rows(rows: Rows) -> list[dict[str, Any]]:
    """Each row's values by column. Nested dicts extend the name."""
    return list(map(_row, rows["info"], rows["start_info"], strict=True))


def info_table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """A column per key that occurs, null where a row lacks it."""
    columns = {}
    for name in sorted({name for row in rows for name in row}):
        try:
            columns[name] = pa.array([row.get(name) for row in rows])
        except (pa.ArrowException, OverflowError) as error:
            raise _unstorable(name, error) from None
        if not _is_storable(columns[name].type):
            raise _unstorable(name, f"it holds {columns[name].type}")
    return pa.table(columns)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """All keys, sorted. A key with both whole and decimal numbers becomes float64."""
    try:
        union = pa.unify_schemas(list(schemas), promote_options="permissive")
    except pa.ArrowException as error:
        raise _unstorable("info", error) from None
    return pa.schema(sorted(union, key=lambda field: field.name))


def widen(info: pa.Table, schema: pa.Schema, count: int) -> pa.Table:
    columns = [
        info[field.name].cast(field.type, safe=False)
        if field.name in info.column_names
        else pa.nulls(count, field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def schema_to_json(schema: pa.Schema) -> dict[str, str]:
    def text(kind: pa.DataType) -> str:
        return f"{text(kind.value_type)}[]" if pa.types.is_list(kind) else str(kind)

    return {field.name: text(field.type) for field in schema}


def schema_from_json(types: Mapping[str, str]) -> pa.Schema:
    def kind(text: str) -> pa.DataType:
        return pa.list_(kind(text[:-2])) if text.endswith("[]") else pa.type_for_alias(text)

    return pa.schema([(name, kind(text)) for name, text in types.items()])
