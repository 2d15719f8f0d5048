"""Signs that what a fixed seed decides is a map, and not a start or a path of noise."""

from collections import defaultdict

import numpy as np

from basicgym_cli.core.types import Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.planning.checks.sampling import Episodes, Scripts

_STANDING_SHARE = 0.9  # less than all, since an agent that is drawn on the map covers a cell


def _stacked(rows: Rows, names: list[str], prefix: str = "") -> Array:
    """Shaped (component, step)."""
    return np.vstack([rows[prefix + name] for name in names])


def keeps_its_layout(observed: list[str], episodes: Episodes, reseeded: Episodes) -> bool:
    """Whether the seed decides only a part of the first observation, which then stands still."""
    if not all([*episodes.values(), reseeded[0]]):  # it rejected the actions
        return False
    start, other = (_stacked(take[0], observed)[:, :1] for take in (episodes, reseeded))
    drawn = (start != other).ravel()
    later = np.hstack([_stacked(rows, observed, "next_") for rows in episodes.values()])
    if drawn.all() or later.shape[1] == len(episodes):  # in a single step, nothing can move
        return False
    return not drawn.any() or bool((later == start)[drawn].mean() >= _STANDING_SHARE)


def moves_by_a_rule(observed: list[str], episodes: Episodes, scripts: Scripts) -> bool:
    """Whether some move is made at different steps, and each move always has one result."""
    steps, results = defaultdict(set), defaultdict(set)
    for number, rows in episodes.items():
        before, after = _stacked(rows, observed).T, _stacked(rows, observed, "next_").T
        actions = np.atleast_2d(scripts[number]).T
        for step, (obs, action) in enumerate(zip(before, actions, strict=False)):
            move = obs.tobytes(), action.tobytes()
            steps[move].add(step)
            results[move].add((after[step].tobytes(), rows["reward"][step]))
    recurs = any(len(when) > 1 for when in steps.values())
    return recurs and all(len(found) == 1 for found in results.values())
