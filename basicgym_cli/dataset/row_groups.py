"""Finding and reading the Parquet row groups that hold some episodes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.checked_file import CheckedFile
from basicgym_cli.dataset.columns import chunk_rows, to_array
from basicgym_cli.numerics.arrays import Array

Chosen = Array | None  # episode numbers in rising order, or None for all


class RowGroup(NamedTuple):
    file: CheckedFile
    metadata: pq.FileMetaData
    number: int

    def episodes(self) -> range:
        ends = self.metadata.row_group(self.number).column(0).statistics
        return range(ends.min, ends.max + 1)

    def span(self) -> tuple[int, int]:
        """Its bytes in the file."""
        group = self.metadata.row_group(self.number)
        last = group.column(group.num_columns - 1)
        return group.column(0).data_page_offset, last.data_page_offset + last.total_compressed_size

    def read(self, fields: Iterable[Field], columns: list[str] | None, chosen: Chosen) -> pa.Table:
        """The chosen episodes' rows. A selection also gets the column `episode`."""
        needed = (
            columns
            if columns is None or "episode" in columns or chosen is None
            else ["episode", *columns]
        )
        is_most = needed is None or 2 * len(needed) > self.metadata.num_columns
        with self.file.open(self.span() if is_most else None) as stream:
            file = pq.ParquetFile(stream, metadata=self.metadata, pre_buffer=False)
            wanted = (f for f in fields if needed is None or f.name in needed)
            at_once = chunk_rows(wanted) or self.metadata.num_rows
            table = pa.Table.from_batches(
                file.iter_batches(at_once, [self.number], needed, use_threads=False)
            )
        return table if chosen is None else _rows_of(chosen, table)


def _rows_of(chosen: Array, table: pa.Table) -> pa.Table:
    episode = to_array(table["episode"], "int64")
    low, high = chosen.searchsorted([episode[0], episode[-1] + 1])
    nearby = chosen[low:high]
    if nearby[-1] - nearby[0] < len(nearby):  # one run, which needs no copy
        start, stop = episode.searchsorted([nearby[0], nearby[-1] + 1])
        return table.slice(start, stop - start)
    return table.filter(np.isin(episode, nearby))


def count_chosen(chosen: Chosen, first: int, count: int) -> int:
    """How many of the `count` episodes from `first` on are chosen."""
    return count if chosen is None else int(np.ptp(chosen.searchsorted([first, first + count])))


def groups_of(chosen: Chosen, file: CheckedFile) -> list[RowGroup]:
    """The file's row groups that hold a chosen episode."""
    with file.open() as stream:
        metadata = pq.ParquetFile(stream).metadata
    groups = (RowGroup(file, metadata, number) for number in range(metadata.num_row_groups))
    return [g for g in groups if count_chosen(chosen, g.episodes().start, len(g.episodes()))]
