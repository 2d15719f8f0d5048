"""The columns of a user's DataFrame, in episode order and checked, as NumPy arrays."""

import re
from typing import Any

import numpy as np
import pandas as pd

from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.numerics.arrays import Array

_FLAGS = {"true": 1, "false": 0, "yes": 1, "no": 0}


def _tidy(name: Any) -> str:
    """Without stray spaces, and in lower case but for the name of a target."""
    text = str(name).strip(" \t\ufeff")
    found = re.fullmatch(r"(pscore|probs|center)(_.+)", text, re.IGNORECASE)
    return found[1].lower() + found[2] if found else text.lower()


class FrameColumns:
    """Rows are sorted by `episode` and `step`. Errors name the column and the user's own ids."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if not isinstance(frame, pd.DataFrame):
            raise UsageError(f"expected a pandas DataFrame, not {type(frame).__name__}")
        levels = [name for name in frame.index.names if name is not None and name not in frame]
        frame = (frame.reset_index(levels) if levels else frame).rename(columns=_tidy)
        self._frame = frame.dropna(how="all").reset_index(drop=True)
        if not len(self._frame):
            raise UsageError("the frame has no rows")
        self.names: list[str] = list(self._frame.columns)
        self._ids, self._typed_steps = self._column("episode"), self._column("step")
        self._order = np.arange(len(self._frame))
        self._sort()

    def _column(self, name: str) -> pd.Series[Any]:
        if name not in self.names:
            guess = nearest(name, self.names).replace("Allowed", "It has")
            raise UsageError(f"the frame has no column {name!r}. {guess}")
        if self.names.count(name) > 1:
            raise UsageError(f"the frame has two columns named {name!r}")
        return self._frame[name]

    def _sort(self) -> None:
        self.refuse(self._ids.isna().to_numpy(), "episode is missing")
        as_numbers = pd.to_numeric(self._ids.astype(object), errors="coerce")
        are_numbers = as_numbers.notna().all() and as_numbers.nunique() == self._ids.nunique()
        episode = pd.factorize(as_numbers if are_numbers else self._ids.astype(str), sort=True)[0]
        step = self.whole_numbers("step")
        self._order = np.lexsort((step, episode))
        self.episode, step = episode[self._order].astype(np.int64), step[self._order]
        self.lengths = np.bincount(self.episode)
        self.last = self.lengths.cumsum() - 1
        first = self.last + 1 - self.lengths
        self.step = (np.arange(len(step)) - first.repeat(self.lengths)).astype(np.int32)
        due = self.step + int(step.min() == 1)  # some count from 1
        if (step != due).any():
            row = np.flatnonzero(step != due)[0]
            problem = f"a gap in its steps: step {due[row]} is missing"
            if step[row] < due[row]:
                problem = f"step {step[row]} twice" if self.step[row] else f"the step {step[row]}"
            raise UsageError(f"episode {self._ids.iloc[self._order[row]]} has {problem}")

    def refuse(self, is_bad: Array, problem: str) -> None:
        """Raise for the first row that is bad."""
        if is_bad.any():
            row = self._order[np.argwhere(is_bad)[0][0]]
            where = f"episode {self._ids.iloc[row]}, step {self._typed_steps.iloc[row]}"
            raise UsageError(f"{problem} at {where}")

    def is_empty(self, name: str) -> bool:
        return name not in self.names or bool(self._column(name).isna().all())

    def numbers(self, name: str, may_lack: Array | None = None) -> Array:
        """One column, as (row, ...) if its cells are arrays. Only rows of `may_lack` hold NaN."""
        column = self._column(name).iloc[self._order]
        if np.ndim(column.iloc[0]):
            values = self._stacked(name, column)
        else:
            values = self._scalars(name, column)
        lacking = np.isnan(values) if values.dtype.kind == "f" else np.zeros(len(values), bool)
        self.refuse(
            lacking if may_lack is None else (lacking.T & ~may_lack).T, f"{name} is missing"
        )
        self.refuse(np.isinf(values), f"{name} is infinite")
        return values

    def _stacked(self, name: str, column: pd.Series[Any]) -> Array:
        shape = np.shape(column.iloc[0])
        cells = [np.full(shape, np.nan) if cell is None else cell for cell in column]
        is_odd = np.array([np.shape(cell) != shape for cell in cells])
        self.refuse(is_odd, f"{name} does not have the shape {shape}")
        if (values := np.array(cells)).dtype.kind not in "biuf":
            raise UsageError(f"the cells of {name} must hold numbers")
        return values

    def _scalars(self, name: str, column: pd.Series[Any]) -> Array:
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            return column.to_numpy()
        text = column.astype(str).str.strip().str.lower()
        values = text.map(lambda cell: _FLAGS.get(cell, cell))
        is_text = pd.to_numeric(values, errors="coerce").isna() & column.notna() & (text != "")
        if is_text.any():
            example = column[is_text].iloc[0]
            self.refuse(is_text.to_numpy(), f"{name} is {example!r:.40}, not a number,")
        # to_numeric rounds the last digit differently.
        return values.where(column.notna() & (text != ""), np.nan).to_numpy(object).astype(float)

    def scalars(self, name: str) -> Array:
        values = self.numbers(name)
        if values.size != len(values):
            raise UsageError(f"{name} must hold one number per row")
        return values.reshape(-1)

    def whole_numbers(self, name: str) -> Array:
        values = self.scalars(name) + 0
        self.refuse((values % 1 != 0) | (abs(values) > 2**53), f"{name} is not a whole number")
        return values.astype(np.int64)

    def flags(self, name: str) -> Array:
        values = self.scalars(name)
        self.refuse((values != 0) & (values != 1), f"{name} is neither true nor false")
        return values.astype(bool)

    def group(self, name: str, by_words: bool = False) -> list[str]:
        """The column `name`, or else `name_0`, `name_1` and on. With `by_words`, any `name_x`."""
        if name in self.names:
            return [name]
        ends = [own.removeprefix(f"{name}_") for own in self.names if own.startswith(f"{name}_")]
        if by_words and not all(map(str.isdecimal, ends)):
            return [f"{name}_{end}" for end in ends]
        count = sum(map(str.isdecimal, ends))
        return [f"{name}_{index}" for index in range(count)]

    def array(self, names: list[str], may_lack: Array | None = None) -> Array:
        """The columns of a group side by side."""
        parts = [self.numbers(name, may_lack) for name in names]
        if len(parts) == 1 and (parts[0].ndim > 1 or not names[0].endswith("_0")):
            return parts[0]
        return np.hstack([part.reshape(len(part), -1) for part in parts])
