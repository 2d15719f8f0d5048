"""A unit of work: a plain description that any worker can run, giving a small receipt."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pydantic

from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.models import Stored
from basicgym_cli.planning.batching import Batching, cuts
from basicgym_cli.planning.setup import Builder, Job, Setup
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.tape import Tape
from basicgym_cli.usercode.file_watch import FileUse, checksum_now

_this_thread = threading.local()

# For each attribute of the user's env that has changed, the episodes among which it first did.
Traces = dict[str, tuple[int, int]]


class Rollout(NamedTuple):
    """Episodes that began on new instances, with all that it takes to run them again."""

    policy: str
    seed: int | None
    episodes: range
    lanes: int


class Receipt(Stored):
    """What a task gives back. It is kept as JSON, so that an interrupted run can resume."""

    files_read: dict[Path, str] = pydantic.Field(default={})  # by the user's code in that worker
    files_writable: set[Path] = pydantic.Field(default=set())
    traces: Traces = pydantic.Field(default={})

    @property
    def opened(self) -> FileUse:
        return FileUse(self.files_read, self.files_writable)


@dataclass(frozen=True)
class Task(ABC):
    receipt_type: ClassVar[type[Receipt]]
    key: str  # names its receipt; unique in a run
    job: Job
    steps: float  # about how many it simulates, for the progress bar

    @abstractmethod
    def work(self, setup: Setup) -> Receipt: ...

    def rollout(self, episodes: range) -> Rollout:
        """How it ran these episodes. Only a task that reports `traces` is asked."""
        raise NotImplementedError

    def run(self, builder: Builder) -> Receipt:
        setup = builder.setup(self.job)
        with running(setup):
            receipt = self.work(setup)
        read = {builder.original(path): was for path, was in builder.opened.read.items()}
        writable = set(map(builder.original, builder.opened.writable))
        return receipt.model_copy(update={"files_read": read, "files_writable": writable})

    def is_done(self, receipt: Any) -> bool:
        """Whether a receipt from an earlier, interrupted run still holds."""
        opened = receipt.opened
        inputs = opened.read.keys() - opened.writable
        return all(checksum_now(path) == opened.read[path] for path in inputs)


@contextmanager
def running(setup: Setup) -> Iterator[None]:
    """Around every use of a setup's env or policies."""
    if setup.mode.batch_invariant:
        yield
        return
    from threadpoolctl import threadpool_limits

    workdir = setup.dependencies.workdir
    # BLAS rounds differently on more threads, and the workers use the cores already.
    with (
        threadpool_limits(1),
        setup.opened.watching(),
        chdir(workdir) if workdir else nullcontext(),
    ):
        try:
            yield
        finally:
            setup.env.renew()


def _tape(fields: Sequence[Field], capacity: int) -> Tape:
    """This thread's last tape if it fits: fresh memory costs a page fault per page."""
    tape: Tape | None = getattr(_this_thread, "tape", None)
    if tape is None or tape.fields != fields:
        # Freeing one large block makes glibc keep smaller ones, instead of unmapping each.
        np.empty(31 << 20, np.uint8)
        tape = _this_thread.tape = Tape(fields, capacity)
    return tape


def release_tape() -> None:
    _this_thread.tape = None


def rolled(
    env: BatchEnv,
    policy: Policy,
    seed: int | None,
    episodes: range,
    batching: Batching,
    fields: Sequence[Field],
    length: float,
    traces: Traces,
) -> Iterator[tuple[range, Tape]]:
    """Each batch of these episodes, on a tape that the next one overwrites. It fills `traces`."""
    tape = _tape(fields, int(1.1 * length * (min(batching.lanes, len(episodes)) + 16)))
    since = episodes.start
    for batch in cuts(episodes, batching.lanes):
        if batch.start % batching.lifetime == 0:
            env.renew()
            since = batch.start
        roll(env, policy, seed, batch, tape)
        if batch.stop % batching.lifetime == 0 or batch.stop == episodes.stop:
            traces |= dict.fromkeys(env.traces(traces), (since, batch.stop))
        yield batch, tape
