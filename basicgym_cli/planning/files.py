"""Which files a dataset has. With `transitions`, that shows only as they are made."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from basicgym_cli.dataset import info
from basicgym_cli.dataset.store import Location
from basicgym_cli.dataset.writer import part_name
from basicgym_cli.planning.batching import cuts
from basicgym_cli.planning.setup import Job
from basicgym_cli.planning.shard import Shard, ShardReceipt
from basicgym_cli.planning.sizing import Layout


@dataclass(frozen=True)
class Files:
    key: str  # unique in a run
    job: Job
    layout: Layout
    folder: Location | None  # None only hashes the rows
    drafts: Path | None

    def _shard(self, number: int, episodes: range, enough: int | None = None) -> Shard:
        steps = min(len(episodes) * self.layout.length, enough or float("inf"))
        file = self.folder and self.folder / part_name(number)
        key = f"shard-{self.key}-{number}"
        return Shard(key, self.job, steps, episodes, self.layout, file, self.drafts, None, enough)

    def _until(self, left: float, receipts: Mapping[str, ShardReceipt]) -> Iterator[Shard]:
        """The last file must know how many rows come before it, so it waits for the others."""
        size, is_exact = self.layout.file, True
        for number in itertools.count():
            episodes, expected = (
                range(number * size, (number + 1) * size),
                size * self.layout.length,
            )
            shard = self._shard(number, episodes, int(left) if is_exact else None)
            if not is_exact and left <= expected:
                return
            yield shard
            receipt = receipts.get(shard.key)
            is_exact = is_exact and receipt is not None and shard.fits(receipt)
            left -= receipt.rows if receipt else expected
            if left <= 0:
                return

    def shards(self, receipts: Mapping[str, ShardReceipt]) -> list[Shard]:
        """All that are known to be needed, given what is done."""
        config = self.job.config
        if config.transitions:
            return list(self._until(config.transitions, receipts))
        return list(
            itertools.starmap(
                self._shard, enumerate(cuts(range(config.episodes), self.layout.file))
            )
        )

    def missing(self, receipts: Mapping[str, ShardReceipt]) -> list[Shard]:
        """What to run next. Empty once the dataset is whole."""
        shards = self.shards(receipts)
        if due := [s for s in shards if s.key not in receipts or not s.fits(receipts[s.key])]:
            return due
        # All files must have the same columns, so one that missed a rare info key is made again.
        found = [receipts[shard.key].info_columns for shard in shards]
        if not any(found):
            return []
        columns = info.schema_to_json(info.common_schema(map(info.schema_from_json, found)))
        lacking = (shard for shard, own in zip(shards, found, strict=True) if own != columns)
        return [replace(shard, info_columns=columns) for shard in lacking]
