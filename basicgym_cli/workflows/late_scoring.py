"""The columns and the coverage of targets, on rows that are stored already."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from basicgym_cli.core.spaces import NULL, Field
from basicgym_cli.core.types import Rows
from basicgym_cli.dataset.added import AddedColumns
from basicgym_cli.dataset.models import Coverage
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.planning.setup import Setup
from basicgym_cli.planning.targets import (
    UNSEEN_ACTIONS,
    add_targets,
    leaves_certain_actions,
    uncovered_by_design,
)
from basicgym_cli.planning.task import running
from basicgym_cli.rollout.retrace import retrace

_UNKNOWN = (
    "that cannot be ruled out: the behaviour never takes some actions, and cannot be run again to "
    "tell which (pass its config with --config, or --allow-uncovered)"
)


def _logged_rows(dataset: Reader) -> Iterator[Rows]:
    """Batches of whole episodes, in the engine's layout, with all that a policy can see."""
    names = ["episode", "step", *(field.name for field in dataset.obs_fields), "action", "reward"]
    stored = {name for name, field in dataset.fields.items() if field.dtype != NULL}
    for batch in dataset.batches([*names, *stored & {"pscore", "mask"}]):
        count = len(batch["step"])
        yield {
            name: values.reshape(count, -1).T
            if name.startswith("obs") or values.ndim > 1
            else values
            for name, values in batch.items()
        }


def _with_hidden(rows: Rows, setup: Setup) -> Rows:
    """With the env's whole observation in place of the logged part."""
    fields, count = setup.env.spec.fields, len(rows["step"])
    whole = {field.name: np.empty((field.size, count), field.dtype) for field in fields}
    for at, _, obs in retrace(setup.env, setup.config.seed, rows):
        for values, part in zip(whole.values(), obs, strict=True):
            values[:, at] = part
    return rows | whole


def can_see_hidden(setup: Setup) -> bool:
    """Whether what `hide` left out of the log can be had again. Only a compiled env replays."""
    return setup.view is None or setup.env.mode.batch_invariant


def scored(
    dataset: Reader, setup: Setup, fields: Sequence[Field], is_behavior_known: bool
) -> tuple[AddedColumns, dict[str, Coverage]]:
    """`fields` are those of the setup's targets."""
    reasons = {name: uncovered_by_design(setup, target) for name, target in setup.targets.items()}
    if dataset.metadata.families["behavior"].support == "some" and not is_behavior_known:
        reasons = dict.fromkeys(reasons, _UNKNOWN)
    if setup.view and not can_see_hidden(setup):
        targets = {name: setup.on_logged(name) for name in setup.targets}
        setup = replace(setup, env=setup.view, view=None, targets=targets)
    added = AddedColumns(fields, dataset.metadata.rows)
    with running(setup):
        for logged in _logged_rows(dataset):
            rows = _with_hidden(logged, setup) if setup.view else logged
            unseen = add_targets(setup, rows)
            if dataset.actions.discrete and "pscore" in rows and not is_behavior_known:
                unseen |= {name for name in setup.targets if leaves_certain_actions(rows, name)}
            reasons |= dict.fromkeys(unseen, UNSEEN_ACTIONS)
            added.append(rows)
    added.finish()
    return added, {name: Coverage(covered=not why, reason=why) for name, why in reasons.items()}
