"""The digest of a dataset's rows, whatever files they are in.

Episodes are cut into pieces of a length that the format fixes. A piece's hash is XXH3-128 over its
columns in order. Pieces hold their episode numbers, so their hashes can simply be added up.
"""

import itertools
import json
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import xxhash

from basicgym_cli.core.spaces import Field, row_bytes
from basicgym_cli.numerics.arrays import Array


def power_of_two_below(value: float) -> int:
    return 1 << max(int(value), 1).bit_length() - 1


def piece_episodes(episodes: int, horizon: int | None, fields: Sequence[Field]) -> int:
    """Part of the format: changing it changes every digest."""
    return power_of_two_below(min(episodes // 64, 2**21 // ((horizon or 100) * row_bytes(fields))))


def hash_pieces(columns: Sequence[Array | None], info: pa.Table | None, piece: int) -> int:
    """The sum of the hashes of these whole pieces. The first column is `episode`."""
    present = [column for column in columns if column is not None]
    episode, views = present[0], [column.data for column in present]  # these are quicker to slice
    edges = episode.searchsorted(np.arange(episode[0], episode[-1] + piece + 1, piece))
    total = 0
    for start, stop in itertools.pairwise(map(int, edges)):
        hasher = xxhash.xxh3_128()
        for view in views:
            hasher.update(view[start:stop])
        if info is not None and info.num_columns:
            hasher.update(json.dumps(info.slice(start, stop - start).to_pydict()).encode())
        total += hasher.intdigest()
    return total % 2**128


def dataset_digest(fields: Sequence[Field], sums: Iterable[int]) -> str:
    layout = [(field.name, field.shape, field.dtype) for field in fields]
    return xxhash.xxh3_128_hexdigest(json.dumps([layout, sum(sums) % 2**128]).encode())
