"""Work that Ctrl-C must not cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_REQUESTS = ("SIGINT", "SIGTERM", "SIGHUP")


@contextmanager
def holding_back(*names: str) -> Iterator[None]:
    """These signals take effect only once the block is over."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in names if is_main and hasattr(signal, name)]
    held: list[int] = []
    # A handler that C code has set shows as None, and cannot be put back.
    handlers = {n: handler for n in numbers if (handler := signal.getsignal(n)) is not None}
    try:
        for number in handlers:
            signal.signal(number, lambda received, _: held.append(received))
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number in dict.fromkeys(held):
            signal.raise_signal(number)
