"""Gridworld, from the COBS benchmark (Voloshin et al., 2021). The state is 8 * row + column."""

import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.params import Probability, key
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import possible_table
from basicgym_cli.usercode.loader import Loader

_MAP = (
    "........",
    "..f.H...",
    "...H..f.",
    ".f...H.f",
    "...H..f.",
    ".HH.f.H.",
    ".H..H.H.",
    "...H.f.G",
)
_REWARDS = {".": -0.01, "f": -0.005, "H": -0.5, "G": 1.0}
_MOVES = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])  # left, right, up and down, as (row, column)


class GridworldParams(BuiltInParams):
    """Gridworld."""

    slip: Probability = key("Chance that the action is redrawn from all four.", 0.0)

    def rules(self, loader: Loader) -> BatchEnv:
        cells, side = np.array(list("".join(_MAP))), len(_MAP)
        place = np.column_stack(np.divmod(np.arange(len(cells)), side))
        moved = np.clip(place[:, None] + _MOVES, 0, side - 1)
        to = (side * moved[..., 0] + moved[..., 1])[:, None]  # an outcome is the move that is made
        chance = (1 - self.slip) * np.eye(4) + self.slip / 4
        rewards = np.array([_REWARDS[cell] for cell in cells])
        is_start = (place == 0).any(axis=1)
        start = is_start / is_start.sum()
        return Tabular(possible_table(chance, to, rewards[to], cells[to] == "G", start))
