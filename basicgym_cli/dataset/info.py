"""`record: [info]`: an env's info dicts as nullable columns."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from basicgym_cli.core.errors import BasicGymError


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _entries(info: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    if isinstance(info, Mapping):
        for key, value in info.items():
            yield from _entries(value, f"{prefix}_{key}")
    elif info is not None:
        yield prefix, _plain(info)


def _is_storable(kind: pa.DataType) -> bool:
    if pa.types.is_list(kind):
        return _is_storable(kind.value_type)
    return kind in (pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string())


def _unstorable(name: str, cause: object) -> BasicGymError:
    return BasicGymError(
        f"cannot record {name}: {cause}. An info key must always hold numbers, booleans, text, "
        "or lists of one of these"
    )


def _row(info: Any) -> dict[str, Any]:
    row = {}
    for name, value in _entries(info, "info"):
        if name in row:
            raise BasicGymError(f"two info keys would both be recorded as {name}; rename one")
        row[name] = value
    return row


def info_table(infos: Iterable[Any]) -> pa.Table:
    """A column per key that occurs, null where a row lacks it. Nested dicts extend the name."""
    rows = list(map(_row, infos))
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
