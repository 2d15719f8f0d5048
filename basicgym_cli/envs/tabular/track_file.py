"""Track files: rows of cells, with the last line at y = 0."""

import re
from pathlib import Path

import numpy as np

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.numerics.arrays import Array

ROAD, WALL, START, GOAL = range(4)
SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("tracks").glob("*.txt"))}
_LEGEND = "Cells are 0 road, 1 wall, 2 start and 3 goal, with spaces or commas between them"
_NUMBER = re.compile(r"\d([.,]0*)?(e[+-]?0+)?", re.I)  # 1, 1.0, 1,0 and savetxt's 1.00e+00
# A spreadsheet's #N/A or #REF! is a bad cell, not a comment. Its first line may name the separator.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*|^sep=.$")


def _words(line: str) -> list[str]:
    """A line's cells, as a text editor, a spreadsheet or np.savetxt writes them."""
    line = _COMMENT.sub("", line).replace('"', "").rstrip(",; \t\xa0").lstrip(" \xa0")
    if separator := next((mark for mark in ";," if mark in line), None):
        return [word.strip() for word in line.split(separator)]
    return list(line.strip()) if line.strip().isdecimal() else line.split()


def _cell(word: str, where: str) -> int:
    if not _NUMBER.fullmatch(word) or word[0] not in "0123":
        found = repr(word[:20]) if word else "an empty field"
        raise ConfigError(f"{where}: {found} is not a cell. {_LEGEND}")
    return int(word[0])


def read_track(path: Path) -> Array:
    """The grid, indexed [y, x]."""
    too_large = f"{path.name} is too large; a track has at most {limits.TRACK_CELLS:,} cells"
    if path.stat().st_size > limits.TRACK_BYTES:
        raise ConfigError(too_large)
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ConfigError(f"{path.name} is not UTF-8 text; save it as UTF-8") from None
    rows: list[list[int]] = []
    for number, line in enumerate(lines, 1):
        where = f"{path.name}, line {number}"
        if row := [_cell(word, where) for word in _words(line)]:
            rows.append(row)
            if len(row) != len(rows[0]):
                raise ConfigError(
                    f"{where}: ragged track: {len(row)} cells, but the first row has {len(rows[0])}"
                )
            if len(rows) * len(row) > limits.TRACK_CELLS:
                raise ConfigError(too_large)
    grid = np.array(rows[::-1], np.uint8)
    for cell, name in ((START, "start cell (2)"), (GOAL, "goal cell (3)")):
        if cell not in grid:
            raise ConfigError(f"{path.name} has no {name}")
    return grid
