"""The instances of a foreign env: building them, and keeping those that cost much to build."""

import time
import tracemalloc
import weakref
from collections.abc import Callable
from typing import Any

from basicgym_cli.core.errors import ConfigError, blaming
from basicgym_cli.envs.adapters.drivers import Driver
from basicgym_cli.usercode.holdings import array_bytes, generators_in
from basicgym_cli.usercode.places import built_alike
from basicgym_cli.usercode.seeding import same_world

_LARGE_BYTES, _BYTES_AT_ONCE = 2 << 20, 128 << 20
_COSTLY_SECONDS, _SLOW_SECONDS = 0.01, 0.1


def _close(drivers: list[Driver]) -> None:
    while drivers:
        driver = drivers.pop()
        with blaming(f"{driver.name}.close"):
            driver.close()


class Instances:
    """One driver per lane. `first` is built only to be looked at, and `start` closes it."""

    def __init__(self, make: Callable[[], Driver]) -> None:
        self._make = make
        self.drivers: list[Driver] = []
        self.common: list[Any] = []  # generators that all instances hold, such as a module's
        self.is_costly = self.is_slow = False
        self.most: int | None = None  # that fit in memory at once
        self._is_used = False
        self._first: Driver | None
        self.first, self._seconds = self._build()
        weakref.finalize(self, _close, self.drivers)

    def _build(self) -> tuple[Driver, float]:
        started = time.perf_counter()
        with same_world(), blaming("building the env"):
            return self._make(), time.perf_counter() - started

    def start(self, time_limit: int | None, keep: bool) -> None:
        """With `keep`, costly instances outlive `renew`."""
        self._time_limit, self._clocks = time_limit, self.first.clocks
        self._first = self.first
        del self.first
        _close([self._first])
        if self._seconds > _COSTLY_SECONDS or array_bytes(self._first.env) > _LARGE_BYTES:
            self._weigh(keep)

    def _weigh(self, keep: bool) -> None:
        """On a second instance, since the first also pays for imports and for shared data."""
        was_tracing, _held = tracemalloc.is_tracing(), self._first  # freeing it would count
        tracemalloc.start()
        try:
            before = tracemalloc.get_traced_memory()[0]
            seconds = min(self._seconds, self._add())
            size = tracemalloc.get_traced_memory()[0] - before
        finally:
            if not was_tracing:
                tracemalloc.stop()
        self.is_costly = keep and (seconds > _COSTLY_SECONDS or size > _LARGE_BYTES)
        self.is_slow = keep and seconds > _SLOW_SECONDS
        self.most = max(1, _BYTES_AT_ONCE // size) if size > _LARGE_BYTES else None

    def _add(self) -> float:
        driver, seconds = self._build()
        if self._first:
            if driver.env is self._first.env:
                raise ConfigError("the factory must build a new env on each call", "env", "class")
            earlier = set(map(id, self._first.generators))
            self.common = [own for own in driver.generators if id(own) in earlier]
            self._first = None
        if self._time_limit:
            driver.set_time_limit(self._time_limit, self._clocks)
        self.drivers.append(driver)
        return seconds

    @property
    def draws_in_common(self) -> bool:
        """Whether lanes may share noise. A class's spaces do not count: few envs sample them."""
        env = self.drivers[0].env if self.drivers else None
        spaces = [getattr(env, name, None) for name in ("observation_space", "action_space")]
        return bool(set(map(id, self.common)) - set(map(id, generators_in(spaces))))

    def provide(self, count: int) -> None:
        self._is_used = True
        with built_alike():
            while len(self.drivers) < count:
                self._add()

    def close(self) -> None:
        if self._is_used:
            self._is_used = False
            _close(self.drivers)
