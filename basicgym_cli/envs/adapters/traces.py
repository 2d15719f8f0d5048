"""Which attributes of a foreign env's instances, or of their classes, its episodes have changed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from types import SimpleNamespace
from typing import Any

from gymnasium import Space

from basicgym_cli.core.errors import USER_FAILURES
from basicgym_cli.envs.adapters.drivers import layers, without_bookkeeping
from basicgym_cli.usercode.fingerprint import fingerprint
from basicgym_cli.usercode.holdings import (
    attributes_of,
    changed_names,
    is_users_class,
    shared_code,
    snapshot,
)

_MOST_BYTES = 256 << 10  # of an attribute; a larger one is taken for data that is only read
_DEEPEST, _MOST_MEMBERS, _MOST_PARTS = 3, 32, 256  # of records that are watched part by part


def _attributes(env: Any) -> Iterator[tuple[str, Any]]:
    inside = list(layers(without_bookkeeping(env)))
    for depth, layer in enumerate(inside):
        for name, value in list(attributes_of(layer).items()):
            if not (isinstance(value, Space) or any(value is one for one in inside)):
                yield "env." * depth + name, value


def _members(value: Any) -> dict[str, Any]:
    """The fields of a record. Those of a list of records are lists, so that names stay few."""
    kind = type(value)
    if kind in (list, tuple):
        records = list(map(_fields, value)) if len(value) <= _MOST_MEMBERS else []
        names = dict.fromkeys(name for record in records for name in record)
        return {name: [record.get(name) for record in records] for name in names}
    return _fields(value)


def _fields(value: Any) -> dict[str, Any]:
    kind = type(value)
    if not issubclass(kind, dict):
        value = attributes_of(value) if kind is SimpleNamespace or is_users_class(kind) else {}
    if not 0 < len(value) <= _MOST_MEMBERS or not all(type(key) is str for key in value):
        return {}
    return {**value, "item": list(value)}  # the names, since a rare episode may add one


def _parts(name: str, value: Any, depth: int = 1) -> Iterator[tuple[str, Any]]:
    """A field that every step changes must not hide its neighbour, which one in a thousand does."""
    for field, member in _members(value).items():
        yield f"{name}.{field}", member
        if depth < _DEEPEST:
            yield from _parts(f"{name}.{field}", member, depth + 1)


def _contents(value: Any) -> bytes | None:
    with suppress(*USER_FAILURES):
        return fingerprint(value, _MOST_BYTES)
    return None


class Traces:
    """Compares used instances with `env`, which has just been built."""

    def __init__(self, env: Any) -> None:
        whole = dict(_attributes(env))
        parts = ((name, part) for name, value in whole.items() for part in _parts(name, value))
        watched = list(islice(parts, _MOST_PARTS))
        self._records = {name for name, _ in watched}
        whole.update(part for _, part in watched)
        self._when_built = {name: _contents(value) for name, value in whole.items()}
        self._unreadable = {name for name, found in self._when_built.items() if found is None}
        self._code = shared_code(env)
        self._shared = snapshot(self._code)

    def in_instances(self, envs: Sequence[Any], known: Collection[str]) -> set[str]:
        skipped = {*known, *self._unreadable}
        for name, value in (attribute for env in envs for attribute in _attributes(env)):
            if name not in skipped and _contents(value) != self._when_built.get(name):
                skipped.add(name)
            if name in skipped and name in self._records:
                skipped.update(
                    part
                    for part, held in _parts(name, value)
                    if part in self._when_built
                    and part not in skipped
                    and _contents(held) != self._when_built[part]
                )
        return skipped - {*known, *self._unreadable}

    def in_classes(self) -> set[str]:
        """Also in the globals that their methods name."""
        names = changed_names(self._shared, snapshot(self._code))
        return {name.partition(".")[2] or name for name in names}
