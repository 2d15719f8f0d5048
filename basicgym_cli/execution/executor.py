"""Getting a plan's tasks done: choosing workers, skipping finished work, reporting progress."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from basicgym_cli.core import limits
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.progress import Progress

if TYPE_CHECKING:  # an evaluation holds an executor, and seldom needs the engine
    from basicgym_cli.dataset.publishing import Workspace
    from basicgym_cli.dataset.store import Location
    from basicgym_cli.planning.dataset_plan import Receipts
    from basicgym_cli.planning.plan import Perform, Plan
    from basicgym_cli.planning.task import Receipt, Task


def _remove(marker: Location) -> None:
    with suppress(OSError):  # the store may be why the run has failed
        marker.delete_file()


@dataclass(frozen=True)
class Executor:
    """Who does the work. It never changes the result."""

    workers: int | None = None
    ray: str | None = None
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= limits.WORKERS:
            raise UsageError(f"workers must be from 1 to {limits.WORKERS}, not {self.workers}")

    @contextmanager
    def on(self, plan: Plan, workspace: Workspace | None = None) -> Iterator[Perform]:
        from basicgym_cli.execution.local import run_locally

        with ExitStack() as stack:
            start = partial(run_locally, plan.builder, plan.mode.thread_safe, self.workers)
            if self.ray and workspace and plan.builder.folder:
                from basicgym_cli.execution import cluster

                ray = stack.enter_context(cluster.connected(self.ray, self.workers))
                marker, opened = workspace.new_marker(), plan.builder.opened
                stack.callback(_remove, marker)
                bundle = cluster.pack(plan.builder.folder, plan.dependencies, opened, marker)
                start = partial(cluster.run_on_ray, ray, bundle, self.workers)

            def perform(tasks: Sequence[Task]) -> Receipts:
                receipts = self._earlier(tasks, workspace)
                remaining = [task for task in tasks if task.key not in receipts]
                with (
                    self.progress.stage(sum(t.steps for t in remaining)) as advance,
                    closing(start(remaining)) as finished,
                ):
                    for task, receipt in finished:
                        receipts[task.key] = receipt
                        if workspace:
                            workspace.keep_receipt(task.key, receipt.as_json())
                        advance(task.steps)
                return receipts

            yield perform

    def _earlier(self, tasks: Sequence[Task], workspace: Workspace | None) -> dict[str, Receipt]:
        receipts = {}
        for task in tasks:
            stored = workspace and workspace.receipt(task.key)
            if stored and task.is_done(receipt := task.receipt_type.model_validate(stored)):
                receipts[task.key] = receipt
        if receipts:
            self.progress.note(
                f"resuming: {len(receipts)} of {len(tasks)} shards are finished already"
            )
        return receipts
