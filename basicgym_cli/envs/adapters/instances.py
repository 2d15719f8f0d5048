"""The instances of a foreign env: building them, and keeping those that cost much to build."""

import functools
import gc
import time
import tracemalloc
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from basicgym_cli.core.errors import USER_FAILURES, ConfigError, blaming
from basicgym_cli.envs.adapters.drivers import Driver, layers, without_bookkeeping
from basicgym_cli.envs.adapters.traces import Traces
from basicgym_cli.usercode.fingerprint import fingerprint
from basicgym_cli.usercode.holdings import (
    array_bytes,
    attributes_of,
    generator_state,
    generators_in,
)
from basicgym_cli.usercode.places import built_alike
from basicgym_cli.usercode.seeding import reseed, same_world

_LARGE_BYTES, _BYTES_AT_ONCE = 2 << 20, 128 << 20
_CHEAP_SECONDS, _CHEAP_BYTES = 0.02, 256 << 10
_COSTLY_SECONDS, _SLOW_SECONDS = 0.01, 0.1


def _close(drivers: list[Driver]) -> None:
    while drivers:
        driver = drivers.pop()
        with blaming(f"{driver.name}.close"):
            driver.close()


def _weakly(env: Any) -> Callable[[], Any]:
    """A reference that lets the env be freed, unless its class has slots that forbid one."""
    return weakref.ref(env) if type(env).__weakrefoffset__ else lambda: env


def _after_reset(drivers: list[Driver]) -> set[bytes]:
    """What these instances hold at the start of one fixed episode."""
    found = set()
    with same_world():
        for driver in drivers:
            reseed(driver.generators, [0, 0, 0, 0])
            driver.reset(0)
            inside = layers(without_bookkeeping(driver.env))
            found.add(fingerprint([attributes_of(layer) or layer for layer in inside]))
    return found


class Instances:
    """One driver per lane. `first` is built only to be looked at, and `start` closes it."""

    def __init__(self, make: Callable[[], Driver]) -> None:
        self._make = make
        self.drivers: list[Driver] = []
        self.common: list[Any] = []  # generators that all instances hold, such as a module's
        self.is_costly = self.is_slow = False
        self.most: int | None = None  # that fit in memory at once
        self.traces: Traces | None = None  # once an instance is in use
        self._is_used = self._has_drawn_in_common = False
        self._seen_as_new: bool | None = None  # until they are looked at, after each use
        self._first_generators: list[Any] | None = None  # until a second instance is built
        self.first, self._seconds = self._build()
        weakref.finalize(self, _close, self.drivers)

    def _build(self) -> tuple[Driver, float]:
        started = time.perf_counter()
        with same_world(), blaming("building the env"):
            return self._make(), time.perf_counter() - started

    def start(self, time_limit: int | None, keep: bool) -> None:
        """Only with `keep` may instances outlive `renew`."""
        self._may_keep = keep
        self._time_limit, self._clocks = time_limit, self.first.clocks
        self._first_generators = self.first.generators
        self._first_env = _weakly(self.first.env)
        _close([self.first])
        is_large = array_bytes(self.first.env) > _LARGE_BYTES
        self.first.release()
        if is_large and self._first_env() is not None:
            gc.collect()  # or two would be in memory at once
        if is_large or self._seconds > _COSTLY_SECONDS:
            self._weigh(keep)

    def _weigh(self, keep: bool) -> None:
        """On a second instance, since the first also pays for imports and for shared data."""
        was_tracing = tracemalloc.is_tracing()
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
        if self._first_generators is not None:
            if driver.env is self._first_env():
                raise ConfigError("the factory must build a new env on each call", "env", "class")
            earlier = set(map(id, self._first_generators))
            self.common = [own for own in driver.generators if id(own) in earlier]
            self._first_generators = None
        if self._time_limit:
            driver.set_time_limit(self._time_limit, self._clocks)
        self.drivers.append(driver)
        return seconds

    @property
    def draws_in_common(self) -> bool:
        """Whether lanes may share noise. A class's spaces count once a step has sampled one."""
        env = self.drivers[0].env if self.drivers else None
        spaces = [getattr(env, name, None) for name in ("observation_space", "action_space")]
        others = set(map(id, self.common)) - set(map(id, generators_in(spaces)))
        return bool(others) or self._has_drawn_in_common

    def begin_steps(self) -> None:
        self._common_states = list(map(generator_state, self.common))

    def end_steps(self) -> None:
        self._has_drawn_in_common |= self._common_states != list(map(generator_state, self.common))

    def are_as_new(self) -> bool:
        """Whether they are cheap and apart, and a reset makes each of them like a new one."""
        if not (self._may_keep and self.drivers) or self.most or self.draws_in_common:
            return False
        if self._seen_as_new is None:
            self._seen_as_new = False
            with suppress(*USER_FAILURES):  # a fault that matters will show in an episode
                if self._when_new:
                    self._seen_as_new = _after_reset(self.drivers) == self._when_new
        return self._seen_as_new

    @functools.cached_property
    def _when_new(self) -> set[bytes] | None:
        """None if an instance costs too much to have hundreds of them."""
        started = time.thread_time()  # which other work on the machine does not stretch
        self._add()
        seconds, unused = time.thread_time() - started, self.drivers.pop()
        try:
            is_cheap = seconds <= _CHEAP_SECONDS and array_bytes(unused.env) <= _CHEAP_BYTES
            return _after_reset([unused]) if is_cheap else None
        finally:
            _close([unused])

    def provide(self, count: int) -> None:
        self._is_used, self._seen_as_new = True, None
        with built_alike():
            while len(self.drivers) < count:
                self._add()
        self.traces = self.traces or Traces(self.drivers[0].env)

    def close(self) -> None:
        if self._is_used:
            self._is_used = False
            _close(self.drivers)
