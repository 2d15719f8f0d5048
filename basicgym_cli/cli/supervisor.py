"""Running the command in a child process, so that its sudden end is reported.

The user's code may crash in a native library or call `os._exit(0)`, and no handler in its own
process would see either.
"""

import faulthandler
import mmap
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from basicgym_cli.core.processes import end_with_parent

_SAME_KEYPRESS_SECONDS = 0.5


def _interrupt_once_per_keypress() -> None:
    """Ctrl-C arrives twice, from the terminal and from the parent. One must not cut the cleanup."""
    last = -_SAME_KEYPRESS_SECONDS

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _SAME_KEYPRESS_SECONDS:
            last = time.monotonic()
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)


def _descendants(pid: int) -> list[Any]:
    import psutil

    with suppress(psutil.Error):
        return list(psutil.Process(pid).children(recursive=True))
    return []


def _wait_for(child: int, requests: set[signal.Signals]) -> tuple[int, set[int]]:
    """The child's exit code, and the requests to stop that were passed on to it."""
    received: set[int] = set()
    descendants: list[Any] = []

    awaited = {number for number in requests if signal.getsignal(number) is not signal.SIG_IGN}
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        number = signal.sigwait({*awaited, signal.SIGCHLD})
        if number == signal.SIGCHLD:
            continue
        received.add(number)
        if number != signal.SIGINT:  # which the child answers by stopping its workers itself
            descendants += _descendants(child)
        os.kill(child, number)
    for process in descendants:
        with suppress(Exception):  # it has ended already
            process.terminate()
    return os.waitstatus_to_exitcode(ended[1]), received


def _end_like(code: int, is_orderly: bool, received: set[int]) -> NoReturn:
    if is_orderly and code >= 0:
        os._exit(code)
    if code == -signal.SIGINT:
        os._exit(130)
    if code == -signal.SIGKILL:
        print("error: the run was killed, perhaps for lack of memory", file=sys.stderr, flush=True)
    if -code in (*received, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP):
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-code})
        os.kill(os.getpid(), -code)
    cause = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"called exit({code})"
    print(
        f"error: the process died: the env, a policy or one of their libraries {cause}. "
        "Finished shards are kept; after a crash, --debug shows where it happened",
        file=sys.stderr,
        flush=True,
    )
    os._exit(1)


@contextmanager
def supervised() -> Iterator[None]:
    """Run the block, and the rest of the program, in a child. The parent only waits for it."""
    if "--debug" in sys.argv:
        faulthandler.enable()
    if not hasattr(os, "fork"):
        yield
        return
    requests = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    is_orderly, parent = mmap.mmap(-1, 1), os.getpid()  # one byte that both processes share
    signal.signal(signal.SIGCHLD, lambda *_: None)  # with no handler it may be dropped, not held
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*requests, signal.SIGCHLD})
    if child := os.fork():
        code, received = _wait_for(child, requests)
        _end_like(code, bool(is_orderly[0]), received)
    command = os.getpid()
    try:
        end_with_parent(parent)
        _interrupt_once_per_keypress()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield
    finally:
        if os.getpid() == command:  # and not a process that the user's code has forked
            is_orderly[0] = 1
