"""Where tasks run on this machine: here, on threads for compiled code, or in processes."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice
from queue import SimpleQueue

from basicgym_cli.core.cores import core_count, submit
from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.execution import worker
from basicgym_cli.planning.setup import Builder
from basicgym_cli.planning.task import Receipt, Task, release_tape

Finished = Generator[tuple[Task, Receipt]]
_RunHere = Generator[tuple[Task, Receipt], None, int]  # it returns how many it ran

_SMALL_JOB_STEPS = 300_000
_MANY_TASKS, _TINY_STEPS, _TINY_SECONDS = 16, 10_000, 0.005
_LOADING_SECONDS = 0.15  # for kernels, which the first task loads
_START_SECONDS, _START_SECONDS_WITH_TORCH = 1.0, 4.0  # of a worker process


def _start_method() -> str:
    """How this process would start another, found without settling that for the caller."""
    methods = multiprocessing.get_all_start_methods()  # the default comes first
    chosen = multiprocessing.get_start_method(allow_none=True)
    return chosen if chosen in methods else methods[0]


def _as_finished(
    pool: Executor, run: Callable[[Task], Receipt], tasks: Sequence[Task], ahead: int
) -> Finished:
    """After a failure, only earlier tasks are waited for, so the same error is always shown."""
    waiting, finished = iter(enumerate(tasks)), SimpleQueue[Future[Receipt]]()
    pending: dict[Future[Receipt], tuple[int, Task]] = {}
    failure: BaseException | None = None
    while True:
        for index, task in islice(waiting, 0 if failure else ahead - len(pending)):
            pending[submit(pool, run, task, finished)] = (index, task)
        if not pending:
            break
        if (future := finished.get()) not in pending:
            continue
        index, task = pending.pop(future)
        if (error := future.exception()) is None:
            yield task, future.result()
        else:
            failure = error
            pending = {other: entry for other, entry in pending.items() if entry[0] < index}
    if failure:
        raise failure


def _timed(builder: Builder, task: Task) -> tuple[Receipt, float]:
    started = time.perf_counter()
    return task.run(builder), time.perf_counter() - started


def _while_quick(builder: Builder, tasks: Sequence[Task]) -> _RunHere:
    """Run tasks here for as long as the rest would take less than starting processes."""
    start_seconds = _START_SECONDS_WITH_TORCH if "torch" in sys.modules else _START_SECONDS
    total, done, seconds = sum(task.steps for task in tasks), 0.0, 0.0
    for count, task in enumerate(tasks):
        if total > _SMALL_JOB_STEPS or seconds * (total - done) > 2 * start_seconds * done:
            return count
        receipt, taken = _timed(builder, task)
        done, seconds = done + task.steps, seconds + taken
        yield task, receipt
    return len(tasks)


def _while_tiny(builder: Builder, tasks: Sequence[Task]) -> _RunHere:
    """Run many tiny tasks here. They are mostly Python, for which threads would only queue."""
    spare_seconds = _LOADING_SECONDS
    for count, task in enumerate(tasks):
        if len(tasks) < _MANY_TASKS or task.steps > _TINY_STEPS or spare_seconds < 0:
            return count
        receipt, taken = _timed(builder, task)
        spare_seconds = min(spare_seconds + _TINY_SECONDS, _LOADING_SECONDS) - taken
        yield task, receipt
    return len(tasks)


def run_locally(
    builder: Builder, compiled: bool, workers: int | None, tasks: Sequence[Task]
) -> Finished:
    if workers is None:
        here = _while_tiny if compiled else _while_quick
        tasks = tasks[(yield from here(builder, tasks)) :]
    count = min(workers or core_count(), len(tasks))
    # The workers of a multiprocessing.Pool may not start processes.
    if count <= 1 or (multiprocessing.current_process().daemon and not compiled):
        try:
            yield from ((task, task.run(builder)) for task in tasks)
        finally:
            release_tape()
    elif compiled:
        threads = ThreadPoolExecutor(count)
        try:
            yield from _as_finished(threads, lambda task: task.run(builder), tasks, 2 * count)
        finally:
            threads.shutdown(cancel_futures=True)
    else:
        # Unlike multiprocessing, loky neither forks our threads nor reruns the caller's script.
        from loky import BrokenProcessPool, ProcessPoolExecutor

        settings = (builder.folder, os.getpid(), _start_method())
        pool = ProcessPoolExecutor(count, initializer=worker.start, initargs=settings)
        try:
            yield from _as_finished(pool, worker.run, tasks, count + 1)
            pool.shutdown()  # each worker closes the instances that it has kept
        except BrokenProcessPool as error:
            cause = (
                ""
                if "terminated" in str(error)
                else f" ({str(error.__cause__).strip().splitlines()[-2:][0]})"
            )
            raise BasicGymError(
                f"a worker process died{cause}; run the same command again to resume"
            ) from error
        finally:
            pool.shutdown(kill_workers=True)
