"""A row for each state, from an .npy file: probabilities as a policy, scores as a base."""

import numpy as np

from basicgym_cli.core.array_file import StoredArray, reading, refuse_unless_one
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Policy
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import BasicGymError, ConfigError, under
from basicgym_cli.core.integer_grid import IntegerGrid
from basicgym_cli.core.params import key
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.distributions.categorical import categorical_family, confined
from basicgym_cli.policies.params import BaseParams, PolicyParams
from basicgym_cli.usercode.loader import Loader


class TablePolicyParams(PolicyParams):
    """Action probabilities for each state, from a file."""

    actions = "discrete"
    path: str = key("An .npy file of probabilities, shaped (states, actions).")

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        with under("path"):
            rows = _Rows(self.path, env.spec, loader, lowest=0.0)
            totals = rows.values.cumsum(axis=1)[:, -1]  # `sum` may add in another order
            refuse_unless_one(rows.name, totals, totals > 0)
            rows.leave_out(totals == 0, "sums to 0, not 1", 1.0)
            totals[totals == 0] = env.spec.actions.size
            totals[abs(totals - 1) <= 1e-12] = 1.0
        return _TablePolicy(rows, rows.values / totals[:, None])


class TableBaseParams(BaseParams):
    """Action scores for each state, such as Q-values, from a file."""

    path: str = key("An .npy file of scores, shaped (states, actions).")

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        if not env.spec.actions.discrete:
            raise ConfigError("a table needs discrete actions, but this env's are continuous")
        with under("path"):
            rows = _Rows(self.path, env.spec, loader, lowest=-np.inf)
            rows.leave_out(rows.values.max(axis=1) == -np.inf, "is -inf for every action", 0.0)
        return _TableBase(rows)


class _Rows:
    """The file's `values`, as (observation, action), and the row that an observation has."""

    def __init__(self, text: str, spec: EnvSpec, loader: Loader, lowest: float) -> None:
        grid, path = IntegerGrid.of(spec.observation_space), loader.file(text)
        if grid is None:
            raise ConfigError(
                f"a table needs observations of whole numbers, not {spec.observation_space}"
            )
        self.name, self._grid, self._mdp = path.name, grid, spec.mdp
        flat, nested = (grid.size, spec.actions.size), (*grid.shape, spec.actions.size)
        with reading(path, "numpy.save"), path.open("rb") as stream:
            array = StoredArray("table", stream)
            if array.shape not in (flat, nested):
                raise ConfigError(f"the shape is {array.shape}, not (states, actions) = {flat}")
            self.values = array.whole(lowest).reshape(flat)
        self._missing: Array = np.zeros(grid.size, np.bool_)
        self._fault = ""

    def leave_out(self, is_empty: Array, fault: str, filler: float) -> None:
        """Allow empty rows only where no action is taken, as at terminal states."""
        self.values[is_empty] = filler
        self._missing, self._fault = is_empty, fault
        if self._mdp and is_empty.any():
            try:
                self.find((self._mdp.observe(self._mdp.states),))
            except BasicGymError as error:
                raise ConfigError(str(error)) from None
            self._missing = np.zeros_like(is_empty)  # a finished lane may be asked again

    def find(self, obs: Observation) -> Array:
        points = np.concatenate(obs)
        rows = self._grid.number(points)
        if rows.min() < 0:
            outside = points[:, rows.argmin()].tolist()
            raise BasicGymError(f"{self.name} has no row for {outside}, which is outside the space")
        if len(missing := rows[self._missing[rows]]):
            raise BasicGymError(f"{self.name}[{missing[0]}] {self._fault}, and episodes get there")
        return rows


class _TablePolicy(Policy):
    def __init__(self, rows: _Rows, probs: Array) -> None:
        self.family = categorical_family(every_action=bool(probs.all()))
        self._find, self._probs = rows.find, probs.T.copy()

    def distribution(self, inputs: Inputs) -> Distribution:
        return confined(self._probs.take(self._find(inputs.obs), axis=1), inputs.mask)


class _TableBase(Base):
    def __init__(self, rows: _Rows) -> None:
        self.forbids_actions = bool(np.isneginf(rows.values).any())
        self._find, self._scores = rows.find, rows.values.T.copy()

    def scores(self, inputs: Inputs) -> Array:
        return self._scores.take(self._find(inputs.obs), axis=1)
