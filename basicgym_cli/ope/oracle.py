"""Exact quantities of a policy on a table, for each logged row."""

import functools

import numpy as np

from basicgym_cli.core.env_spec import Visits
from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.planning.setup import Setup
from basicgym_cli.planning.task import running
from basicgym_cli.planning.truth import probs_by_state, solved_steps
from basicgym_cli.rollout.retrace import retrace
from basicgym_cli.usercode.seeding import keeping_globals
from basicgym_cli.workflows.late_targets import Attached


def _visits(dataset: Reader, setup: Setup) -> Visits:
    """An observation may not tell the state, so the logged actions are taken again."""
    rows = dataset.to_numpy(["episode", "step", "action", "reward"])
    states = np.empty(len(rows["step"]), np.int64)
    for at, state, _ in retrace(setup.env, setup.config.seed, rows):
        states[at] = state[0]
    return Visits(rows["step"].astype(np.int64), states, rows["action"].astype(np.int64))


def _table_policy(name: str, known: Attached) -> Array:
    setup = known.setup(name)
    if not setup.policies[name].family.markov:
        raise UsageError(f"the policy {name} has a memory, so the table cannot solve for it")
    with known.mask.on_errors(), keeping_globals(), running(setup):
        return probs_by_state(setup.policies[name], setup.env.spec)


class Oracle:
    """A target's exact values on a table, from `Dataset.oracle`.

    Each array has a value per row, for that row's step of the finite horizon.
    All are of the env's true state, also where the observation shows only a part of it.
    """

    def __init__(self, dataset: Reader, target: str, known: Attached) -> None:
        setup = known.setup(target)
        if not setup.env.spec.mdp:
            raise UsageError("the oracle needs an env that is a table; `fitted` works on any")
        self._dataset, self._known, self._mdp = dataset, known, setup.env.spec.mdp
        self._probs, self._steps = _table_policy(target, known), solved_steps(setup.env.spec)
        self._visits = _visits(dataset, setup)

    @functools.cached_property
    def _values(self) -> tuple[Array, Array]:
        gamma = self._dataset.metadata.gamma
        return self._mdp.values_at(self._probs, gamma, self._steps, self._visits)

    @property
    def q(self) -> Array:
        """The discounted return to expect from the logged action, if the target acts after it."""
        return self._values[0]

    @property
    def v(self) -> Array:
        """The discounted return to expect if the target acts from this row on."""
        return self._values[1]

    @functools.cached_property
    def _behavior(self) -> Array:
        return _table_policy("behavior", self._known)

    @functools.cached_property
    def state_ratio(self) -> Array:
        """The target's chance of the row's state at its step, over the behaviour's."""
        policies = self._probs, self._behavior
        target, logged = (self._mdp.chances_at(probs, self._visits) for probs in policies)
        return target / logged

    @functools.cached_property
    def ratio(self) -> Array:
        """The target's chance of the row's state and action at its step, over the behaviour's."""
        taken = self._mdp.states.searchsorted(self._visits.state), self._visits.action
        return self.state_ratio * self._probs[taken] / self._behavior[taken]
