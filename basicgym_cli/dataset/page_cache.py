"""Letting a large run write through a small part of the system's file cache.

Memory that has lain unused is slow to touch, above all in a virtual machine. So finished files give
theirs back, and the next ones reuse it. Nothing here waits for the disk.
"""

import os
from collections import deque
from contextlib import suppress

_recent: deque[str] = deque(maxlen=6)


def recycle(file: str) -> None:
    """Start storing this file, and free the cache of recent ones as far as they are stored."""
    if not hasattr(os, "posix_fadvise"):
        return
    _recent.append(file)
    for path in _recent.copy():
        with suppress(OSError), open(path, "rb", buffering=0) as stream:  # it may have moved
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
