"""The columns and the coverage of targets, on rows that are stored already."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from basicgym_cli.core.errors import UsageError, UserCodeError
from basicgym_cli.core.spaces import NULL, Field
from basicgym_cli.core.types import Rows, as_rows
from basicgym_cli.dataset.added import AddedColumns
from basicgym_cli.dataset.models import Coverage
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.planning.checks.examine import Examiner
from basicgym_cli.planning.setup import Setup
from basicgym_cli.planning.targets import (
    UNSEEN_ACTIONS,
    add_targets,
    leaves_certain_actions,
    uncovered_by_design,
)
from basicgym_cli.planning.task import running
from basicgym_cli.policies.partial_view import sees_hidden
from basicgym_cli.rollout.retrace import retrace
from basicgym_cli.workflows.rebuild import Rebuilt
from basicgym_cli.workflows.stand_ins import DescribedPolicyParams

_CHECKED_EPISODES = 64
_UNKNOWN = (
    "that cannot be ruled out: the behaviour never takes some actions, and cannot be run again to "
    "tell which (pass its config with --config, or --allow-uncovered)"
)


def _logged_rows(dataset: Reader) -> Iterator[Rows]:
    """Batches of whole episodes, in the engine's layout, with all that a policy can see."""
    names = ["episode", "step", *(field.name for field in dataset.obs_fields), "action", "reward"]
    stored = {name for name, field in dataset.fields.items() if field.dtype != NULL}
    return map(as_rows, dataset.batches([*names, *stored & {"pscore", "mask"}]))


def _retraced(rows: Rows, setup: Setup) -> Rows:
    """With the env's whole observation in place of the logged part. The env must be compiled."""
    fields, count = setup.env.spec.fields, len(rows["step"])
    whole = {field.name: np.empty((field.size, count), field.dtype) for field in fields}
    for at, _, obs in retrace(setup.env, setup.config.seed, rows):
        for values, part in zip(whole.values(), obs, strict=True):
            values[:, at] = part
    return rows | whole


def _simulated(rows: Rows, setup: Setup, rebuilt: Rebuilt) -> Rows:
    """As `_retraced`, for any env. The setup's behaviour must be the one that made the rows."""
    episodes = rows["episode"]
    again = rebuilt.simulated(setup, range(episodes.min(), episodes.max() + 1))
    wanted = np.isin(again["episode"], episodes)
    again = {name: values[..., wanted] for name, values in again.items()}
    if name := rebuilt.differing_column(setup, again):
        raise UsageError(
            f"what `hide` left out cannot be had again: the env now gives another {name}"
        )
    return rows | {field.name: again[field.name] for field in setup.env.spec.fields}


def _needs_hidden(setup: Setup) -> bool:
    """An expert acts on it, and so does the behaviour when it is asked what it never does."""
    is_asked = setup.env.spec.actions.discrete and setup.behavior.family.support == "some"
    return is_asked or any(map(sees_hidden, setup.targets.values()))


def _refuse_unsound(dataset: Reader, rebuilt: Rebuilt, setup: Setup) -> None:
    """Where there is an env, the targets are checked in it, before their true values are taken."""
    source = rebuilt.rebuilder.source
    if source and source.variants[0].config.unchecked:
        return
    rows = next(_logged_rows(dataset.select(slice(_CHECKED_EPISODES))))
    for finding in Examiner(rebuilt.rebuilder.builder).target_findings(setup, rows):
        if finding.kind == "unsound":
            raise UserCodeError(f"the estimates would be wrong: {finding.message}")


def scored(
    dataset: Reader, rebuilt: Rebuilt, setup: Setup, fields: Sequence[Field]
) -> tuple[AddedColumns, dict[str, Coverage]]:
    """`fields` are those of the setup's targets."""
    if dataset.metadata.is_imported:
        _refuse_unsound(dataset, rebuilt, setup)
    is_behavior_known = not isinstance(setup.config.behavior, DescribedPolicyParams)
    reasons = {name: uncovered_by_design(setup, target) for name, target in setup.targets.items()}
    if dataset.metadata.families["behavior"].support == "some" and not is_behavior_known:
        reasons = dict.fromkeys(reasons, _UNKNOWN)
    batches = _logged_rows(dataset)
    if setup.view and setup.env.mode.batch_invariant:
        batches = (_retraced(rows, setup) for rows in batches)
    elif setup.view and is_behavior_known and _needs_hidden(setup):
        batches = (_simulated(rows, setup, rebuilt) for rows in batches)
    elif setup.view:
        targets = {name: setup.on_logged(name) for name in setup.targets}
        setup = replace(setup, env=setup.view, view=None, targets=targets)
    added = AddedColumns(fields, dataset.metadata.rows)
    with running(setup):
        for rows in batches:
            unseen = add_targets(setup, rows)
            if dataset.actions.discrete and "pscore" in rows and not is_behavior_known:
                unseen |= {name for name in setup.targets if leaves_certain_actions(rows, name)}
            reasons |= dict.fromkeys(unseen, UNSEEN_ACTIONS)
            added.append(rows)
    added.finish()
    return added, {name: Coverage(covered=not why, reason=why) for name, why in reasons.items()}
