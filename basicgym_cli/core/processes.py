"""Making sure that no process of ours outlives the one that started it."""

import ctypes
import os
import signal
import sys
import threading
import time

_PR_SET_PDEATHSIG = 1


def end_with_parent(parent: int) -> None:
    """End this process when the process with the id `parent` ends, however that happens."""
    if sys.platform == "linux":
        # The kernel's signal also stops native code, which would never let a thread of ours run.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:  # it has ended already
            os._exit(1)
    else:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: int) -> None:
    import psutil

    while psutil.pid_exists(parent):
        time.sleep(0.2)
    os._exit(1)
