"""The targets' columns for logged rows, and whether the behaviour covers the targets."""

import sys

import numpy as np

from basicgym_cli.core.contracts import Policy
from basicgym_cli.core.distribution import Family
from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.core.types import Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.scoring import score

UNSEEN_ACTIONS = "the target takes actions that the behaviour never takes"


def uncovered_by_design(setup: Setup, target: Policy) -> str | None:
    """Why a continuous behaviour does not cover a target. No row would show it."""
    if not setup.behavior.family.has_pscore and target is not setup.behavior:
        if setup.behavior.family.members:
            return "a member of the mixture is deterministic, so the behaviour has no density"
        return "the behaviour is deterministic, so it never takes the target's other actions"
    if target.family.leaves_bounds and not setup.behavior.family.leaves_bounds:
        return "the gaussian target takes actions outside the bounds, and the behaviour never does"
    for family in target.member_families if _has_own_range(setup.behavior) else ():
        if family.has_pscore and not _can_take(setup, *_range(setup, family)):
            own = (_range(setup, member) for member in setup.behavior.member_families)
            ranges = " or ".join(dict.fromkeys(f"from {low} to {high}" for low, high in own))
            return f"the behaviour only takes actions {ranges}, and the target others too"
    return None


def _has_own_range(policy: Policy) -> bool:
    return any(family.bounds for family in policy.member_families)


def _range(setup: Setup, family: Family) -> tuple[Array, Array]:
    """The lowest and highest continuous actions that a policy can take."""
    actions, endless = setup.env.spec.actions, np.array(np.inf)
    if family.bounds:
        return np.array(family.bounds[0]), np.array(family.bounds[1])
    return (-endless, endless) if family.leaves_bounds else (actions.low, actions.high)


def _can_take(setup: Setup, least: Array, most: Array) -> bool:
    """Whether the behaviour reaches that far. One member must, as it runs a whole episode."""
    ranges = (_range(setup, family) for family in setup.behavior.member_families)
    return any((low <= least).all() and (most <= high).all() for low, high in ranges)


def leaves_certain_actions(rows: Rows, target: str) -> bool:
    """Whether a discrete target may take another action where the behaviour's pscore is 1."""
    return bool((rows[f"pscore_{target}"][rows["pscore"] == 1] < 1 - 1e-9).any())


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
    spec, behavior, seed = setup.env.spec, setup.behavior, setup.config.seed
    if behavior.family.has_pscore and "pscore" in rows:
        _refuse_unusable("the behaviour's", rows["pscore"], sys.float_info.min, rows)
    never = None
    if setup.targets and spec.actions.discrete and behavior.family.support == "some":
        never = score(behavior, spec, rows, seed)["probs"] == 0
    uncovered = set()
    for name, target in setup.targets.items():
        scored = score(target, spec, rows, seed)
        if target.family.has_pscore and target is behavior:  # last bits may vary with the batch
            scored["pscore"] = rows["pscore"]
        if target.family.has_pscore and not spec.actions.discrete:
            _refuse_unusable(f"target {name}'s", scored["pscore"], 0.0, rows)
        if never is not None and scored["probs"][never].any():
            uncovered.add(name)
        if target.family.support == "point" and _has_own_range(behavior):
            center = scored["center"]
            if not _can_take(setup, center.min(axis=1), center.max(axis=1)):
                uncovered.add(name)
        rows |= {f"{key}_{name}": values for key, values in scored.items()}
    return uncovered
