"""Whether a stored dataset is still what its config makes."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.core.versions import BUILT_IN_DATA_VERSIONS, DATA_VERSION
from basicgym_cli.dataset.columns import chunk_rows, with_shapes
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.dataset.store import Location
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning import provenance
from basicgym_cli.planning.dataset_plan import DatasetPlan
from basicgym_cli.planning.plan import Plan
from basicgym_cli.planning.setup import Builder, identity
from basicgym_cli.planning.shard import Shard

_FEWEST_EPISODES, _ENOUGH_STEPS, _ENOUGH_BYTES = 4, 4000, 8 << 20


def changes(plan: Plan, stored: Sequence[Reader], executor: Executor) -> list[str]:
    """A line for each way in which the stored datasets differ from what the plan makes."""
    if plan.dependencies.has_objects:
        return ["the config holds Python objects, which cannot be compared between runs"]
    pairs = list(zip(plan.datasets, stored, strict=True))
    lines = []
    for planned, dataset in pairs:
        lines += plan.input_changes(planned, dataset.manifest)
        lines += provenance.package_changes(dataset.manifest, planned.provenance)
        lines += provenance.output_changes(dataset.manifest, planned.provenance)
    if lines:
        return lines
    is_built_in = plan.mode.batch_invariant and not plan.dependencies.packages
    same_rows = BUILT_IN_DATA_VERSIONS if is_built_in else [DATA_VERSION]
    if any(dataset.metadata.data_version not in same_rows for dataset in stored):
        return _changes_by_a_whole_run(plan, stored, executor)
    if not plan.mode.batch_invariant:
        plan.lay_out()
        for planned, dataset in pairs:
            plan.lay_out_again(planned, dataset.metadata.planned_episodes)
        lines = [
            f"the code now gives {what}: it depends on something that has changed, such as an "
            "environment variable or a file that native code reads"
            for what in replay_changes(plan.builder, pairs)
        ]
    for planned, dataset in pairs:
        lines += plan.sources.added_or_gone(dataset.manifest, planned.dependencies)
    return lines


def _changes_by_a_whole_run(plan: Plan, stored: Sequence[Reader], executor: Executor) -> list[str]:
    executor.progress.note("another release made this dataset; simulating it again to compare")
    plan.examine()
    plan.refuse_unsound()
    plan.lay_out()
    with executor.on(plan) as perform:
        outcomes = plan.carry_out(perform)
    return [
        line
        for dataset, outcome in zip(stored, outcomes, strict=True)
        for line in provenance.result_changes(dataset.manifest, outcome.manifest.document)
    ]


def replay_changes(builder: Builder, pairs: Sequence[tuple[DatasetPlan, Reader]]) -> Iterator[str]:
    """Simulate a batch from the first and the last file again, once for all seeds of a sweep."""
    tried = set()
    for planned, dataset in pairs:
        question = identity(planned.job.config.model_copy(update={"seed": 0}))
        if question in tried or planned.mode.batch_invariant:
            continue
        tried.add(question)
        size, total = planned.layout.file, dataset.metadata.episodes
        for first in sorted({0, (total - 1) // size * size}):
            if change := _replay_change(builder, planned, dataset, range(first, total)):
                yield change
                break


def _replay_change(
    builder: Builder, planned: DatasetPlan, dataset: Reader, rest: range
) -> str | None:
    """Some long episodes may match by themselves. If not, they may just need their whole batch."""
    layout, mode = planned.layout, planned.mode
    batch = min(layout.batching.lanes, mode.batch_limit or 0)
    steps = min(_ENOUGH_STEPS, _ENOUGH_BYTES / row_bytes(planned.fields))
    some = min(batch, int(steps / layout.length)) if mode.keeps_instances else batch
    for count in sorted({max(some, _FEWEST_EPISODES), max(batch, _FEWEST_EPISODES)}):
        episodes = rest[:count]
        again = _simulated(builder, planned, episodes, dataset.metadata.info_columns)
        if not (column := _differing_column(dataset, dataset.select(episodes).to_arrow(), again)):
            return None
    return f"another {column} in episodes {episodes[0]} to {episodes[-1]}"


def _simulated(
    builder: Builder, planned: DatasetPlan, episodes: range, info_columns: dict[str, str]
) -> pa.Table:
    with tempfile.TemporaryDirectory() as folder:
        file = Location.of(folder) / "replay"
        shard = Shard(
            "", planned.job, 0, episodes, planned.layout, file, Path(folder), info_columns
        )
        shard.run(builder)
        with pq.ParquetFile(file.path) as stored:
            at_once = chunk_rows(planned.fields) or stored.metadata.num_rows
            table = pa.Table.from_batches(stored.iter_batches(at_once, use_threads=False))
    return with_shapes(planned.fields, table)


def _differing_column(dataset: Reader, stored: pa.Table, again: pa.Table) -> str | None:
    """Columns that the dataset's findings say cannot be repeated are passed over."""
    findings, info = dataset.metadata.findings, dataset.metadata.info_columns
    varying = {column for finding in findings for column in finding.columns}
    if varying - info.keys() or any(finding.kind == "unsound" for finding in findings):
        return None
    if len(stored) != len(again):
        return "number of rows"
    for name in again.column_names:
        if name not in stored.column_names:
            return name
        if name in varying or stored[name].equals(again[name]):
            continue
        if name not in info or repr(stored[name].to_pylist()) != repr(again[name].to_pylist()):
            return name  # as text, NaN equals NaN
    return None
