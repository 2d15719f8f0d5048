"""The targets' columns for logged rows, and whether the behaviour covers the targets."""

import sys

import numpy as np

from basicgym_cli.core.contracts import Policy
from basicgym_cli.core.errors import BasicGymError, UserCodeError
from basicgym_cli.core.types import Observation, Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.loop import place, prepare_user_code

_PYTHON_ROWS = 4096  # per call of a network or of the user's function

UNSEEN_ACTIONS = "the target takes actions that the behaviour never takes"


def uncovered_by_design(setup: Setup, target: Policy) -> str | None:
    """Why a continuous behaviour does not cover a target. No row would show it."""
    if not setup.behavior.has_pscore and target is not setup.behavior:
        return "the behaviour is deterministic, so it never takes the target's other actions"
    if target.leaves_bounds and not setup.behavior.leaves_bounds:
        return "the gaussian target takes actions outside the bounds, and the behaviour never does"
    return None


def _assess(policy: Policy, obs: Observation, rows: Rows, seed: int) -> tuple[Array | None, Array]:
    if policy.lanes is None:
        return policy.assess(obs, rows["action"])
    prepare_user_code(Noise(seed, rows["episode"][:1]), policy)
    results = []
    for start in range(0, len(rows["step"]), _PYTHON_ROWS):
        span = slice(start, start + _PYTHON_ROWS)
        some = tuple(part[:, span] for part in obs)
        try:
            results.append(policy.assess(some, rows["action"][..., span].copy()))
        except UserCodeError as error:
            place(error, rows["episode"][span], rows["step"][span])
            raise
    pscores, summaries = zip(*results, strict=True)
    pscore = np.concatenate(pscores) if policy.has_pscore else None
    return pscore, np.concatenate(summaries, axis=1)


def _refuse_unusable(who: str, pscore: Array, least: float, rows: Rows) -> None:
    if pscore.min() >= least and pscore.max() < np.inf:
        return
    row = np.flatnonzero(~((pscore >= least) & (pscore < np.inf)))[0]
    raise BasicGymError(
        f"{who} pscore {'rounds to zero' if pscore[row] < least else 'overflows'} "
        "in float64 at episode "
        f"{rows['episode'][row]}, step {rows['step'][row]}; "
        "use fewer action dimensions or another sigma"
    )


def add_targets(setup: Setup, rows: Rows) -> set[str]:
    """Add each target's columns. Returns the targets that these rows show to be uncovered."""
    discrete, seed = setup.env.actions.discrete, setup.config.seed
    if setup.behavior.has_pscore:
        _refuse_unusable("the behaviour's", rows["pscore"], sys.float_info.min, rows)
    obs = tuple(rows[field.name] for field in setup.env.fields)
    never = None
    if setup.targets and discrete and not setup.behavior.full_support:
        never = _assess(setup.behavior, obs, rows, seed)[1] == 0
    uncovered = set()
    for name, target in setup.targets.items():
        pscore, summary = _assess(target, obs, rows, seed)
        rows[f"{'probs' if discrete else 'center'}_{name}"] = summary
        if pscore is not None:
            if target is setup.behavior:  # a network's last bits vary with the batch
                pscore = rows["pscore"]
            if not discrete:
                _refuse_unusable(f"target {name}'s", pscore, 0.0, rows)
            rows[f"pscore_{name}"] = pscore
        if never is not None and summary[never].any():
            uncovered.add(name)
    return uncovered
