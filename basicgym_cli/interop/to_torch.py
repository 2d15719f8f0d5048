"""Transitions for torch's DataLoader, gathered a whole batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils.collate import default_collate_fn_map

from basicgym_cli.dataset.reader import Arrays, Reader


class _Row(dict[str, Any]):
    """One transition of a batch. Its type leads torch's default collation to `_collate`."""


class _Batch(Sequence[_Row]):
    """Rows that are stacked already. A user's own `collate_fn` still sees one dict per row."""

    def __init__(self, stacked: dict[str, Any], count: int) -> None:
        self.stacked, self._count = stacked, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(self._count)[index]]
        return _Row({name: values[index] for name, values in self.stacked.items()})


def _collate(rows: Sequence[_Row], **_: Any) -> dict[str, Any]:
    if isinstance(rows, _Batch):
        return rows.stacked
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {
        name: torch.stack(values) if torch.is_tensor(values[0]) else values
        for name, values in columns.items()
    }


# The documentation of `default_collate` names this table as the way to extend it.
default_collate_fn_map[_Row] = _collate


class Transitions(torch.utils.data.Dataset):
    """A map-style torch dataset. Each item is a dict with the keys of `to_numpy`."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def _gathered(self, indices: Any) -> dict[str, Any]:
        taken = ((name, values.take(indices, axis=0)) for name, values in self._arrays.items())
        return {
            name: values.tolist() if values.dtype == object else torch.from_numpy(values)
            for name, values in taken
        }

    def __getitems__(self, indices: Sequence[int]) -> _Batch:
        return _Batch(self._gathered(np.array(indices, np.intp)), len(indices))

    def __getitem__(self, index: Any) -> dict[str, Any]:
        """One transition or, for a slice or several indices, those stacked."""
        indices = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        if np.ndim(indices):
            return self._gathered(np.asarray(indices))
        return self.__getitems__([int(indices)])[0]


def transitions(dataset: Reader, names: Sequence[str] | None) -> Transitions:
    arrays = dataset.to_numpy(names)
    if dataset.actions.discrete and "action" in arrays:
        arrays["action"] = arrays["action"].astype(np.int64)  # as torch's losses and indices need
    return Transitions(arrays)
