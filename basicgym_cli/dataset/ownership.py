"""Which files of a folder are ours to replace. All others are the user's, and are kept."""

import re

import pyarrow as pa
import pyarrow.parquet as pq

from basicgym_cli.core.errors import BasicGymError, UsageError
from basicgym_cli.dataset.integrity import our_files
from basicgym_cli.dataset.manifest import MANIFEST, holds_data, is_suite
from basicgym_cli.dataset.store import Location


def _is_part(file: Location) -> bool:
    try:
        with file.open() as stream:
            columns = pq.read_schema(stream).names
    except OSError, pa.ArrowException:
        return False
    return columns[:2] == ["episode", "step"] and "pscore" in columns


def written_by_us(folder: Location) -> list[str]:
    """By relative path. Beside a damaged manifest, parts are known by their names and columns."""
    if not holds_data(folder):
        return []
    try:
        return our_files(folder)
    except BasicGymError as error:
        parts = [name for name in folder.files() if re.fullmatch(r"part-\d{5}\.parquet", name)]
        if parts and not is_suite(folder) and all(_is_part(folder / name) for name in parts):
            return [*parts, MANIFEST]
        raise UsageError(
            f"{error}. It cannot tell which files are its own; delete the folder yourself"
        ) from None
