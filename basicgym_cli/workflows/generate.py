"""The main job: from a config to a published dataset or suite."""

import errno
from collections.abc import Sequence

from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.errors import BasicGymError, DatasetError, UsageError, UserCodeError
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import FORMAT_VERSION
from basicgym_cli.dataset import integrity
from basicgym_cli.dataset.manifest import (
    MANIFEST,
    SUITE,
    members,
    refuse_inside_dataset,
)
from basicgym_cli.dataset.models import Member, SuiteIndex, json_hash
from basicgym_cli.dataset.ownership import written_by_us
from basicgym_cli.dataset.publishing import Workspace, workspace_for
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.dataset.store import Location
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning.cost import refuse_if_too_large
from basicgym_cli.planning.plan import Outcome, Plan
from basicgym_cli.planning.setup import Builder
from basicgym_cli.planning.sources import edited_during_the_run
from basicgym_cli.usercode.loader import forget_imports
from basicgym_cli.usercode.seeding import keeping_globals
from basicgym_cli.workflows import currency
from basicgym_cli.workflows.lock import Lock
from basicgym_cli.workflows.output_folder import holds_dataset_to_keep


def _current_manifests(
    plan: Plan, workspace: Workspace, executor: Executor, force: bool
) -> list[Json] | None:
    """The output's manifests if it is what this plan makes. Raises if it must not be replaced."""
    out = workspace.out
    if not holds_dataset_to_keep(workspace, force):
        return None
    try:
        damage = integrity.problems(out, extras=False)
    except DatasetError as error:
        damage = [str(error)]
    if damage:
        written_by_us(out)  # it raises where --force would not help
        raise DatasetError(f"in {out}, {damage[0]}. Pass --force to generate it again")
    stored = {"" if place == out else place.name: Reader(place) for place, _ in members(out)}
    if list(stored) != [dataset.name for dataset in plan.datasets]:
        changes = ["the config differs in its sweep"]
    else:
        changes = currency.changes(plan, list(stored.values()), executor)
    if changes:
        shown = "\n  ".join(list(dict.fromkeys(changes))[:10])
        raise UsageError(f"{out} holds a different dataset:\n  {shown}\nPass --force to replace it")
    return [dataset.manifest for dataset in stored.values()]


def _suite_index(outcomes: Sequence[Outcome]) -> SuiteIndex:
    datasets = [Member.of(o.plan.name, o.plan.swept, o.manifest) for o in outcomes]
    return SuiteIndex(
        format_version=FORMAT_VERSION,
        digest=json_hash([member.digest for member in datasets]),
        episodes=sum(member.episodes for member in datasets),
        rows=sum(member.rows for member in datasets),
        datasets=datasets,
    )


def _replayed(plan: Plan, builder: Builder, workspace: Workspace) -> str | None:
    """What differs when this process makes a few of the new episodes again."""
    own = [dataset for dataset in plan.datasets if not dataset.mode.batch_invariant]
    pairs = [(dataset, Reader(workspace.data / dataset.name)) for dataset in own]
    return next(currency.replay_changes(builder, pairs), None)


def _refuse_mixed_versions(plan: Plan, workspace: Workspace) -> None:
    """Code may keep a file of its own up to date, but not one that decides the rows."""
    edited = plan.sources.edited
    if not edited and plan.sources.rewritten:
        forget_imports()
        edited = plan.sources.rewritten if _replayed(plan, plan.builder.twin(), workspace) else []
    if edited:
        workspace.forget_receipts()
        raise edited_during_the_run(edited[0])


def _refuse_mixed_worlds(plan: Plan, workspace: Workspace, executor: Executor) -> None:
    """No check within one process can show that the workers' code behaves as its own does."""
    is_alone = executor.workers == 1 and not executor.ray
    if is_alone or any(dataset.job.config.unchecked for dataset in plan.datasets):
        return
    if difference := _replayed(plan, plan.builder, workspace):
        workspace.forget_receipts()
        raise UserCodeError(
            f"the data would be wrong: in another process, your code gives {difference}, so the "
            "workers did not run the same world. Avoid hash() of text, the order of a set, the "
            "clock and noise without a seed, above all at import\n"
            "To publish it anyway, set `unchecked: true`"
        )


def _make(plan: Plan, workspace: Workspace, executor: Executor, lock: Lock | None) -> None:
    findings = plan.examine()
    plan.refuse_unsound()
    for finding in findings:
        executor.progress.warn(str(finding))
    plan.lay_out()
    workspace.prepare(plan.key())
    refuse_if_too_large(plan, workspace)
    for dataset in plan.datasets:
        (workspace.data / dataset.name).make_folder()
    try:
        with executor.on(plan, workspace) as perform:
            outcomes = plan.carry_out(perform, workspace.data, workspace.drafts)
    finally:
        if plan.faults:  # which only the run has shown
            workspace.forget_receipts()
    for outcome in outcomes:
        (workspace.data / outcome.plan.name / MANIFEST).write_json(outcome.manifest.document)
    _refuse_mixed_versions(plan, workspace)
    if any(len(o.manifest.files) > 1 or o.manifest.true_values or o.plan.name for o in outcomes):
        _refuse_mixed_worlds(plan, workspace, executor)
    if lock:
        lock.check_results(plan, [outcome.manifest.document for outcome in outcomes])
    if outcomes[0].plan.name:
        (workspace.data / SUITE).write_json(_suite_index(outcomes).document)
    workspace.publish()


def generate(
    source: ConfigSource,
    out: Location,
    executor: Executor,
    force: bool = False,
    locked: bool = False,
) -> bool:
    """False if the output was up to date already."""
    refuse_inside_dataset(out)
    with source.locating(), keeping_globals():
        plan, workspace = Plan(source.variants, source.folder, source.mask), workspace_for(out)
        lock = Lock(source) if locked else None
        if lock:
            lock.check_inputs(plan)
        try:
            # Without a workspace to settle, an up-to-date folder needs no write access.
            current = (
                None
                if workspace.is_unsettled
                else _current_manifests(plan, workspace, executor, force)
            )
            if current is None:
                with workspace.claimed():
                    current = _current_manifests(plan, workspace, executor, force)
                    if current is None:
                        _make(plan, workspace, executor, lock)
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            advice = (
                ". Finished shards are kept: make room and run the same command again"
                if full
                else ""
            )
            raise BasicGymError(f"cannot write {out}: {error}{advice}") from error
        if current and lock:
            lock.check_results(plan, current)
        return current is None
