"""Finding the generators of many like objects, without searching through each of them."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from basicgym_cli.usercode.holdings import attributes_of, is_generator, named_generators

# By kind of object, the dotted names of its generators, or None if they cannot be followed.
_known: ContextVar[dict[Hashable, list[str] | None]] = ContextVar("known")


@contextmanager
def built_alike() -> Iterator[None]:
    """Inside, objects of one kind come from the same code with the same noise, and are unused."""
    token = _known.set({})
    try:
        yield
    finally:
        _known.reset(token)


def generators_of(owner: Any, kind: Hashable) -> list[Any]:
    """As `generators_in`. Under `built_alike`, it looks where the first of its kind had them."""
    known = _known.get({})
    if (names := known.get(kind)) is not None:
        found = [_at(owner, name) for name in names]
        if all(map(is_generator, found)):
            return found
    named = named_generators(owner)
    can_follow = all(_at(owner, name) is generator for name, generator in named)
    known[kind] = [name for name, _ in named] if can_follow else None
    return [generator for _, generator in named]


def _at(item: Any, name: str) -> Any:
    """What a dotted name leads to through attributes and items, or None."""
    with suppress(LookupError, ValueError):
        for key in name.split("."):
            if type(item) in (list, tuple):
                item = item[int(key)]
            else:
                item = dict.get(item if isinstance(item, dict) else attributes_of(item), key)
        return item
    return None
