"""Which attributes of a foreign env's instances, or of their classes, its episodes have changed."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from gymnasium import Space

from basicgym_cli.core.errors import USER_FAILURES
from basicgym_cli.envs.adapters.drivers import layers, without_bookkeeping
from basicgym_cli.usercode.fingerprint import fingerprint
from basicgym_cli.usercode.holdings import attributes_of, changed_names, shared_code, snapshot

_MOST_BYTES = 256 << 10  # of an attribute; a larger one is taken for data that is only read


def _attributes(env: Any) -> Iterator[tuple[str, Any]]:
    inside = list(layers(without_bookkeeping(env)))
    for depth, layer in enumerate(inside):
        for name, value in list(attributes_of(layer).items()):
            if not (isinstance(value, Space) or any(value is one for one in inside)):
                yield "env." * depth + name, value


def _contents(value: Any) -> bytes | None:
    with suppress(*USER_FAILURES):
        return fingerprint(value, _MOST_BYTES)
    return None


class Traces:
    """Compares used instances with `env`, which has just been built."""

    def __init__(self, env: Any) -> None:
        self._when_built = {name: _contents(value) for name, value in _attributes(env)}
        self._unreadable = {name for name, found in self._when_built.items() if found is None}
        self._code = shared_code(env)
        self._shared = snapshot(self._code)

    def in_instances(self, envs: Sequence[Any], known: Collection[str]) -> set[str]:
        skipped = {*known, *self._unreadable}
        for name, value in (attribute for env in envs for attribute in _attributes(env)):
            if name not in skipped and _contents(value) != self._when_built.get(name):
                skipped.add(name)
        return skipped - {*known, *self._unreadable}

    def in_classes(self) -> set[str]:
        """Also in the globals that their methods name."""
        names = changed_names(self._shared, snapshot(self._code))
        return {name.partition(".")[2] or name for name in names}
