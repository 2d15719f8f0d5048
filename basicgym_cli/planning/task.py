"""A unit of work: a plain description that any worker can run, giving a small receipt."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.models import (
    Stored,
)
from basicgym_cli.planning.batching import Batching, cuts
from basicgym_cli.planning.setup import Builder, Job, Setup
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.tape import Tape

_this_thread = threading.local()


class Receipt(Stored):
    """What a task gives back. It is kept as JSON, so that an interrupted run can resume."""


@dataclass(frozen=True)
class Task(ABC):
    receipt_type: ClassVar[type[Receipt]]
    key: str  # names its receipt; unique in a run
    job: Job
    steps: float  # about how many it simulates, for the progress bar

    @abstractmethod
    def work(self, setup: Setup) -> Receipt: ...

    def run(self, builder: Builder) -> Receipt:
        setup = builder.setup(self.job)
        with running(setup):
            return self.work(setup)

    def is_done(self, receipt: Any) -> bool:
        """Whether a receipt from an earlier, interrupted run still holds."""
        return True


@contextmanager
def running(setup: Setup) -> Iterator[None]:
    if setup.mode.batch_invariant:
        yield
        return
    from threadpoolctl import threadpool_limits

    # BLAS rounds differently on more threads, and the workers use the cores already.
    with threadpool_limits(1):
        try:
            yield
        finally:
            setup.env.close()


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
) -> Iterator[tuple[range, Tape]]:
    """Each batch of these episodes, on a tape that the next one overwrites."""
    tape = _tape(fields, int(1.1 * length * (min(batching.lanes, len(episodes)) + 16)))
    for batch in cuts(episodes, batching.lanes):
        if batch.start % batching.lifetime == 0:
            env.close()
        roll(env, policy, seed, batch, tape)
        yield batch, tape
