"""From what a user passes to `select` to the numbers of episodes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from basicgym_cli.core.errors import UsageError
from basicgym_cli.numerics.arrays import Array


def _as_array(numbers: range | Array) -> Array:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, numbers.step)
    return numbers


def _refuse_absent(held: range | Array, episodes: Array) -> None:
    if isinstance(held, range):
        absent, holds = (episodes < 0) | (episodes >= len(held)), f"episodes 0 to {len(held) - 1}"
    else:
        absent, holds = ~np.isin(episodes, held), "a selection"
    if absent.any():
        raise UsageError(f"there is no episode {episodes[absent][0]}; this dataset holds {holds}")


def chosen_episodes(held: range | Array, wanted: int | slice | Iterable[Any]) -> Array:
    """Those of the `held` episodes that are wanted, as sorted int64 numbers."""
    if isinstance(wanted, slice):
        return np.sort(_as_array(held[wanted]))
    if isinstance(wanted, range):
        _refuse_absent(held, np.array([*wanted[:1], *wanted[-1:]]))  # before it is spelt out
        wanted = _as_array(wanted)
    is_spelt_out = hasattr(wanted, "__array__") or not isinstance(wanted, Iterable)
    given = np.atleast_1d(np.asarray(wanted if is_spelt_out else list(wanted)))  # type: ignore[arg-type]
    if given.dtype == bool:
        if given.shape != (len(held),):
            raise UsageError(
                f"a mask needs one boolean for each of the {len(held):,} episodes, "
                f"and this has the shape {given.shape}"
            )
        return _as_array(held)[given]
    if given.size and (given.dtype.kind not in "iu" or given.ndim > 1):
        raise UsageError("episodes must be whole numbers, or a boolean for each episode")
    chosen = np.sort(given.ravel())
    if len(repeats := chosen[1:][chosen[1:] == chosen[:-1]]):
        raise UsageError(f"episode {repeats[0]} is listed twice; a selection has no repeats")
    _refuse_absent(held, chosen)
    return chosen.astype(np.int64)
