"""The life of a worker process. The engine is imported late, so that `start` can prepare for it."""

import multiprocessing
import multiprocessing.util
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from basicgym_cli.core.processes import end_with_parent
from basicgym_cli.core.startup import importing

if TYPE_CHECKING:
    from basicgym_cli.planning.setup import Builder
    from basicgym_cli.planning.task import Receipt, Task

_builder: Builder


def start(folder: Path | None, parent: int, start_method: str) -> None:
    global _builder
    end_with_parent(parent)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    # loky makes its own method the default, and an env's multiprocessing.Process fails with it.
    multiprocessing.set_start_method(start_method, force=True)
    with importing():
        from basicgym_cli.planning.setup import Builder
    _builder = Builder(folder)
    multiprocessing.util.Finalize(None, _end, exitpriority=0)


def run(task: Task) -> Receipt:
    return task.run(_builder)


def _end() -> None:
    """All results are in. Leave without waiting for threads that the user's code has started."""
    with suppress(BaseException):
        _builder.close()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(0)
