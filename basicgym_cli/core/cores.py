"""Using the cores that this process may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from basicgym_cli.core.signals import holding_back


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def submit[T](
    pool: Executor, work: Callable[[Any], T], item: Any, finished: SimpleQueue[Future[T]]
) -> Future[T]:
    """Start `work(item)`. Wait for it on `finished`, and touch its future only after that.

    Ctrl-C inside concurrent.futures can leave a lock held, on which the workers then wait for ever.
    """
    with holding_back("SIGINT"):
        future = pool.submit(work, item)
        future.add_done_callback(finished.put)
    return future


def map_on_cores[T](work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """`map` on threads. It runs only a little ahead of its reader, so memory stays bounded."""
    threads = core_count()
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[SimpleQueue[Future[T]]] = deque()
        for item in items:
            pending.append(SimpleQueue())
            # The context holds NumPy's error settings.
            in_context: Any = copy_context().run
            submit(pool, partial(in_context, work), item, pending[-1])
            if len(pending) > 2 * threads:
                yield pending.popleft().get().result()
        while pending:
            yield pending.popleft().get().result()
