"""The task that makes one file of a dataset."""

import math
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.core.types import Rows, joined
from basicgym_cli.dataset import info, page_cache
from basicgym_cli.dataset.checked_file import checksums
from basicgym_cli.dataset.columns import flat_columns
from basicgym_cli.dataset.store import Location
from basicgym_cli.dataset.writer import PartWriter, parquet_options
from basicgym_cli.planning.batching import cuts
from basicgym_cli.planning.setup import Setup
from basicgym_cli.planning.sizing import Layout
from basicgym_cli.planning.tally import Tally
from basicgym_cli.planning.targets import add_targets
from basicgym_cli.planning.task import Receipt, Rollout, Task, Traces, rolled
from basicgym_cli.rollout.tape import Tape

_CACHED_BYTES = 2 << 30  # a smaller dataset stays in the file cache, for its first reader


def _taken_info(rows: Rows) -> pa.Table:
    table = info.info_table(info.info_rows(rows))
    del rows["info"], rows["start_info"]  # dicts take far more memory than their columns
    return table


class ShardReceipt(Receipt):
    rows: int
    last_length: int  # of its last episode
    hash_sum: str
    tally: Tally
    uncovered: list[str]  # the targets that these rows show to be so
    info_columns: dict[str, str]
    bytes: int = 0  # of the file, if one was written
    checksum: str = ""
    blocks: str = ""


@dataclass(frozen=True)
class Shard(Task):
    receipt_type = ShardReceipt
    episodes: range
    layout: Layout
    file: Location | None = None  # None only hashes the rows
    drafts: Path | None = None  # where the file is written before it is moved to its place
    info_columns: dict[str, str] | None = None  # those of the whole dataset, once they are known
    enough: int | None = None  # it ends with the episode that brings it to this many rows

    def rollout(self, episodes: range) -> Rollout:
        return Rollout("behavior", self.job.config.seed, episodes, self.layout.batching.lanes)

    def _batches(self, setup: Setup, traces: Traces) -> Iterator[tuple[range, Tape, bool]]:
        """The episodes to keep of each batch, and whether they are the last."""
        layout, config, left = self.layout, setup.config, self.enough or math.inf
        first, stop = self.episodes.start, self.episodes.stop
        # Where the count of episodes is an outcome, no batch may depend on it.
        spare = -len(self.episodes) % layout.batching.lanes if config.transitions else 0
        for batch, tape in rolled(
            setup.env,
            setup.behavior,
            config.seed,
            range(first, stop + spare),
            layout.batching,
            setup.taped,
            layout.length,
            traces,
        ):
            rows = tape.lengths.cumsum()
            kept = batch[: min(stop - batch.start, int(rows.searchsorted(left)) + 1)]
            left -= rows[len(kept) - 1]
            yield kept, tape, left <= 0 or kept.stop == stop
            if left <= 0:
                since = max(first, batch.start - batch.start % layout.batching.lifetime)
                traces |= dict.fromkeys(setup.env.traces(traces), (since, batch.stop))
                return

    def _groups(
        self, setup: Setup, tallies: list[Tally], uncovered: set[str], traces: Traces
    ) -> Iterator[Rows]:
        """Rows in groups of whole pieces."""
        layout, behavior = self.layout, setup.behavior
        weighed = [
            name
            for name, target in setup.targets.items()
            if target.family.has_pscore and behavior.family.has_pscore
        ]
        group_rows = layout.group_bytes / row_bytes(setup.fields)
        held: list[Rows] = []
        count = 0
        for batch, tape, is_last in self._batches(setup, traces):
            for part in cuts(batch, layout.part):
                rows, lengths = tape.read(part)
                uncovered |= add_targets(setup, rows)
                tallies.append(Tally.of(rows, lengths, weighed))
                held.append(setup.view.logged(rows) if setup.view else rows)
                count += len(rows["step"])
                is_full = part.stop % layout.piece == 0 and count >= group_rows
                if is_full or (is_last and part.stop == batch.stop):
                    yield joined(held)
                    held, count = [], 0

    def _write(self, setup: Setup, path: Path | None) -> ShardReceipt:
        tallies: list[Tally] = []
        uncovered: set[str] = set()
        traces: Traces = {}
        groups, schema = self._groups(setup, tallies, uncovered, traces), pa.schema([])
        options = parquet_options(
            setup.fields, setup.logged_spec.observation_space, setup.config.output.compression
        )
        with PartWriter(path, setup.fields, self.layout.piece, options) as writer:
            if setup.env.spec.has_info:
                held = [(rows, _taken_info(rows)) for rows in groups]
                known = info.schema_from_json(self.info_columns or {})
                schema = info.common_schema([known, *(table.schema for _, table in held)])
                for rows, table in held:
                    widened = info.widen(table, schema, len(rows["step"]))
                    writer.write(flat_columns(setup.fields, rows), widened)
            else:
                for rows in groups:
                    writer.write(flat_columns(setup.fields, rows), None)
        return ShardReceipt(
            rows=writer.rows,
            last_length=writer.last_length,
            hash_sum=f"{writer.hash_sum:032x}",
            tally=Tally.merged(tallies),
            uncovered=sorted(uncovered),
            info_columns=info.schema_to_json(schema),
            traces=traces,
        )

    def work(self, setup: Setup) -> ShardReceipt:
        if self.file is None:
            return self._write(setup, None)
        draft = Path(self.drafts or tempfile.gettempdir(), f"{uuid.uuid4().hex}.tmp")
        try:
            receipt = self._write(setup, draft)
            checksum, blocks = checksums(draft)
            stored = {"bytes": draft.stat().st_size, "checksum": checksum, "blocks": blocks}
            self.file.take(draft)
            raw_bytes = setup.config.episodes * self.layout.length * row_bytes(setup.fields)
            if self.file.is_local and raw_bytes > _CACHED_BYTES:
                page_cache.recycle(self.file.path)
        finally:
            draft.unlink(missing_ok=True)
        return receipt.model_copy(update=stored)

    def fits(self, receipt: ShardReceipt) -> bool:
        """Whether the file of this receipt ends where this one should."""
        enough, is_whole = self.enough or math.inf, receipt.tally.lengths.n == len(self.episodes)
        return receipt.rows - receipt.last_length < enough and (is_whole or receipt.rows >= enough)

    def is_done(self, receipt: ShardReceipt) -> bool:
        if self.info_columns not in (None, receipt.info_columns) or not self.fits(receipt):
            return False
        return (
            super().is_done(receipt)
            and self.file is not None
            and self.file.is_file()
            and self.file.checksum() == receipt.checksum
        )
