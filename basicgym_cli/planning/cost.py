"""Estimating a run's size on disk from a small trial file."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.dataset.publishing import Workspace
from basicgym_cli.dataset.store import Location
from basicgym_cli.planning.dataset_plan import DatasetPlan
from basicgym_cli.planning.plan import Plan
from basicgym_cli.planning.shard import Shard


class Cost(NamedTuple):
    rows: float
    bytes: float
    core_seconds: float


def estimate(plan: Plan, dataset: DatasetPlan, trial_bytes: int) -> Cost:
    layout, total = dataset.layout, dataset.job.config.episodes
    count = max(1, min(total, int(trial_bytes / (layout.length * row_bytes(dataset.fields)))))
    with tempfile.TemporaryDirectory() as folder:
        trial = Shard(
            "trial",
            dataset.job,
            0,
            range(count),
            layout,
            Location.of(folder) / "trial",
            Path(folder),
        )
        started = time.perf_counter()
        receipt: Any = trial.run(plan.builder)
        seconds = time.perf_counter() - started
    return Cost(*(amount * total / count for amount in (receipt.rows, receipt.bytes, seconds)))


def refuse_if_too_large(plan: Plan, workspace: Workspace) -> None:
    """Refuse a run only if it plainly cannot fit: the estimate is rough."""
    if not workspace.out.is_local:
        return
    free = shutil.disk_usage(workspace.root.path).free
    raw = sum(dataset.raw_bytes for dataset in plan.datasets)
    if raw < free:
        return
    largest = max(plan.datasets, key=lambda dataset: dataset.raw_bytes)
    needed = estimate(plan, largest, 2 << 20).bytes * raw / largest.raw_bytes
    if 0.8 * needed > free + sum(workspace.root.files().values()):
        raise BasicGymError(
            f"not enough disk space: this needs about {needed / 1e9:,.3f} GB, "
            f"and {free / 1e9:,.3f} GB "
            f"are free at {workspace.out.parent}"
        )
