"""Reading a dataset: whole, by episodes, or as a stream."""

from __future__ import annotations  # so that inspect.signature needs no optional library

import copy
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.cores import map_on_cores
from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.core.spaces import NULL, observation_fields, restore
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.added import AddedColumns
from basicgym_cli.dataset.checked_file import CheckedFile
from basicgym_cli.dataset.columns import (
    arrow_schema,
    field_array,
    with_shapes,
)
from basicgym_cli.dataset.info import schema_from_json
from basicgym_cli.dataset.manifest import read_manifest
from basicgym_cli.dataset.models import Manifest
from basicgym_cli.dataset.row_groups import RowGroup, count_chosen, groups_of
from basicgym_cli.dataset.selection import chosen_episodes
from basicgym_cli.dataset.store import Location
from basicgym_cli.numerics.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

    from basicgym_cli.core.distribution import Distribution

Arrays = dict[str, Array]
_SMALL_ROWS = 20_000


class Reader:
    """A stored dataset, or some of its episodes. `metadata` always describes the whole."""

    def __init__(
        self, folder: str | os.PathLike[str] | Location, swept: Json | None = None
    ) -> None:
        self.location = Location.of(folder)
        self.metadata = read_manifest(self.location)
        self.manifest = self.metadata.document  # the same, as plain JSON
        self.swept = swept or {}
        self.fields = {field.name: field for field in self.metadata.fields}
        self.is_blind = False  # it has no true values, and may compute none
        self.attached: Any = None  # see workflows/late_targets.py
        self._added: tuple[AddedColumns, ...] = ()
        self._chosen: Array | None = None
        self._files = [CheckedFile(self.location, part) for part in self.metadata.files]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.location}: {self.n_episodes:,} episodes>"

    @property
    def path(self) -> str:
        return str(self.location)

    @property
    def n_episodes(self) -> int:
        return len(self.episode_numbers)

    @property
    def episode_numbers(self) -> range | Array:
        return range(self.metadata.episodes) if self._chosen is None else self._chosen

    @functools.cached_property
    def observation_space(self) -> Any:
        return restore(self.metadata.spaces.observation)

    @functools.cached_property
    def obs_fields(self) -> Any:
        return observation_fields(self.observation_space)

    @functools.cached_property
    def actions(self) -> Actions:
        return Actions(restore(self.metadata.spaces.action))

    @property
    def action_space(self) -> Any:
        return self.actions.space

    @property
    def logs_unclipped_actions(self) -> bool:
        """Whether the env got `actions.clip` of the logged action, and not that action itself."""
        return self.metadata.families["behavior"].leaves_bounds

    def executed(self, action: Array) -> Array:
        """What the env got for these logged actions, which are shaped as in `to_numpy`."""
        if not self.logs_unclipped_actions:
            return action
        return np.ascontiguousarray(self.actions.clip(action.T).T)

    @property
    def most_rows(self) -> int:
        """The rows of the files that hold the selection: a bound on its own."""
        return sum(file.part.rows for file in self._wanted_files())

    def distribution(self, target: str, arrays: Arrays) -> Distribution:
        """A target's distribution at each row of `arrays`, which holds its parameters' fields."""
        from basicgym_cli.policies.distributions import restore

        family = self.metadata.families[target]
        stored = {name: arrays[f"{name}_{target}"].T for name in family.parameters}
        return restore(family, self.actions, stored)

    def described_by(self, metadata: Manifest, added: AddedColumns | None = None) -> Self:
        """The same rows under another manifest, which lists any `added` columns among its own."""
        view = copy.copy(self)
        view.metadata, view.manifest = metadata, metadata.document
        view.fields = {field.name: field for field in metadata.fields}
        view._added += (added,) if added else ()
        return view

    def without_truth(self) -> Self:
        """What a user's estimator may see. A score would give the references away."""
        summary = self.metadata.summary
        members = {n: one.model_copy(update={"score": None}) for n, one in summary.members.items()}
        summary = summary.model_copy(update={"score": None, "members": members})
        blind = self.described_by(
            self.metadata.updated(true_values={}, references=None, summary=summary)
        )
        del blind.manifest["true_values"]
        blind.is_blind = True
        return blind

    def select(self, episodes: int | slice | Iterable[Any]) -> Self:
        """Some episodes, in stored order. Nothing is read yet.

        Give their stored numbers, a slice of positions, or a boolean for each episode.
        """
        selection = copy.copy(self)
        selection._chosen = chosen_episodes(self.episode_numbers, episodes)
        return selection

    def _row_groups(self) -> Iterator[RowGroup]:
        by_file = self._map(functools.partial(groups_of, self._chosen), self._wanted_files())
        return itertools.chain.from_iterable(by_file)

    def _wanted_files(self) -> Iterator[CheckedFile]:
        chosen = self._chosen
        return (
            f for f in self._files if count_chosen(chosen, f.part.first_episode, f.part.episodes)
        )

    def _read(self, group: RowGroup, columns: list[str] | None) -> pa.Table:
        return group.read(self.fields.values(), columns, self._chosen)

    def _read_with_added(self, group: RowGroup, columns: list[str] | None) -> pa.Table:
        if columns is None:
            columns = self._columns_of([*self.fields, *self.metadata.info_columns])
        added = {name for own in self._added for name in own.names}
        stored = dict.fromkeys(["episode", "step", *(c for c in columns if c not in added)])
        table = self._read(group, list(stored))
        for own in self._added:
            table = own.joined(table, columns)
        return table.select(columns)

    def map_tables[T](
        self, work: Callable[[pa.Table], T], columns: list[str] | None = None
    ) -> Iterator[T]:
        """`work` on each row group, on all cores, in order and with bounded memory."""
        read = self._read_with_added if self._added else self._read
        return self._map(lambda group: work(read(group, columns)), self._row_groups())

    def _map[T](self, work: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
        is_small = self.metadata.rows < _SMALL_ROWS  # threads would take longer to start
        return map(work, items) if is_small else map_on_cores(work, items)

    def _columns_of(self, names: Sequence[str]) -> list[str]:
        known = [*self.fields, *self.metadata.info_columns]
        for name in names:
            if name not in known:
                raise UsageError(f"this dataset has no {name!r}. {nearest(name, known)}")
        return [c for n in names for c in (self.fields[n].columns if n in self.fields else [n])]

    def _arrays(self, table: pa.Table, names: Sequence[str]) -> Arrays:
        return {
            name: field_array(self.fields[name], table)
            if name in self.fields
            else table[name].to_numpy()
            for name in names
        }

    def map_batches[T](self, work: Callable[[Arrays], T], names: Sequence[str]) -> Iterator[T]:
        """`map_tables` on arrays as `to_numpy` gives them. A batch holds whole episodes."""
        names = list(dict.fromkeys(names))
        return self.map_tables(
            lambda table: work(self._arrays(table, names)), self._columns_of(names)
        )

    def batches(self, names: Sequence[str] | None = None) -> Iterator[Arrays]:
        """`to_numpy` in batches of whole episodes, for data that does not fit in memory."""
        return self.map_batches(
            lambda arrays: arrays, names or [*self.fields, *self.metadata.info_columns]
        )

    def stacked(self, batches: Iterable[Arrays], room: Arrays) -> Arrays:
        """The batches one after another, in the first rows of `room`. All cores copy."""
        used = 0

        def placed(batch: Arrays) -> tuple[Arrays, slice]:
            nonlocal used
            start, used = used, used + len(next(iter(batch.values())))
            return batch, slice(start, used)

        def copy_in(item: tuple[Arrays, slice]) -> None:
            batch, rows = item
            for name, values in batch.items():
                room[name][rows] = values

        list(self._map(copy_in, map(placed, batches)))
        return {name: values[:used] for name, values in room.items()}

    def to_arrow(self, names: Sequence[str] | None = None) -> pa.Table:
        """The stored columns, or those of the fields `names`, as one Arrow table."""
        columns = None if names is None else self._columns_of(names)
        tables = list(self.map_tables(lambda table: table, columns))
        if not tables:
            info = schema_from_json(self.metadata.info_columns)
            tables = [pa.schema([*arrow_schema(list(self.fields.values())), *info]).empty_table()]
        table = with_shapes(list(self.fields.values()), pa.concat_tables(tables))
        return table if columns is None else table.select(columns)

    def to_numpy(self, names: Sequence[str] | None = None) -> Arrays:
        """A dict with an array for each field, or only for `names`. Nulls become NaN.

        A field joins its numbered columns: `obs` holds `obs_0`, `obs_1`, ... in each row.
        """
        names = names or [*self.fields, *self.metadata.info_columns]
        fields = [self.fields[name] for name in dict.fromkeys(names) if name in self.fields]
        room = self.most_rows  # what a selection leaves untouched costs no memory
        arrays = {
            f.name: np.empty((room, *f.shape), float if f.dtype == NULL else f.dtype)
            for f in fields
        }
        arrays = self.stacked(self.batches(list(arrays)), arrays) if arrays else {}
        # An info column's type depends on whether any row lacks it, so it is converted whole.
        info = [name for name in names if name not in arrays]
        whole = self._arrays(self.to_arrow(info), info) if info else {}
        return {name: arrays[name] if name in arrays else whole[name] for name in names}

    def to_pandas(self) -> pd.DataFrame:
        """The columns as stored. Each cell of an image column is an array in the image's shape."""
        table = self.to_arrow()
        tensors = [field for field in self.fields.values() if field.is_tensor]
        frame = table.drop_columns([field.name for field in tensors]).to_pandas()
        for field in tensors:
            cells = np.fromiter(field_array(field, table), object, len(table))
            frame.insert(table.column_names.index(field.name), field.name, cells)
        return frame


def refuse_empty(*datasets: Reader) -> None:
    if not all(dataset.n_episodes for dataset in datasets):
        raise UsageError("the selection holds no episode")
