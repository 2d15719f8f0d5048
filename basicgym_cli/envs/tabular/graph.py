"""Graph, the COBS benchmark's domain: layers of an odd, good state and an even, bad one."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.params import Count, Deviation, Probability, key
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.envs.tabular.env import Tabular
from basicgym_cli.envs.tabular.table import Table, even_table
from basicgym_cli.usercode.loader import Loader


class GraphParams(BuiltInParams):
    """Graph."""

    horizon: Annotated[Count, Field(le=limits.GRAPH_HORIZON)] = key("Steps in an episode.", 4)
    slip: Probability = key("Chance that an action has the other one's outcome.", 0.0)
    sparse: bool = key("Pay on the last step only.", False)
    reward_std: Deviation = key("Standard deviation of the noise on rewards.", 0.0)

    def rules(self, loader: Loader) -> BatchEnv:
        env = Tabular(_table(self), self.reward_std)
        env.spec = replace(env.spec, last_step=self.horizon, fixed_length=True)
        return env


def _table(params: GraphParams) -> Table:
    end = 2 * params.horizon - 1  # the state after the last step
    state, action, slipped = np.ogrid[: end + 1, :2, :2]
    layer, to_even = (state + 1) // 2, action ^ slipped
    is_last = layer >= params.horizon - 1
    pay = 0.0 if params.sparse else 1.0
    kinds = [
        (chance, reward, ends)
        for chance in (1 - params.slip, params.slip)
        for reward, ends in ((pay, 0), (0 - pay, 0), (1, 1), (-1, 1))
    ]
    return even_table(
        successor=np.where(is_last, end, 2 * layer + 1 + to_even).astype(np.int32),
        kind=(4 * slipped + np.where(is_last, 3 - state % 2, to_even)).astype(np.uint8),
        kinds=kinds,
        starts=np.zeros(1, np.int32),
    )
