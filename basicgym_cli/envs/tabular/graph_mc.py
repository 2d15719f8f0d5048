"""Graph-MC, from the COBS benchmark (Voloshin et al., 2021): a mountain car on a chain."""

import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import possible_table
from basicgym_cli.usercode.loader import Loader

_START, _GOAL = 10, 21


class GraphMcParams(BuiltInParams):
    """Graph-MC."""

    def rules(self, loader: Loader) -> BatchEnv:
        states = np.arange(_GOAL + 1)
        to = np.clip(states[:, None] + [-1, 1], 0, _GOAL)[..., None]
        return Tabular(possible_table(1.0, to, -1.0, to == _GOAL, states == _START))
