"""The main job: from a config to a published dataset or suite."""

import errno
from collections.abc import Sequence

from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.errors import BasicGymError, DatasetError, UsageError
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import FORMAT_VERSION
from basicgym_cli.dataset import integrity
from basicgym_cli.dataset.manifest import (
    MANIFEST,
    SUITE,
    holds_data,
    members,
    read_manifest,
    refuse_inside_dataset,
)
from basicgym_cli.dataset.models import Member, SuiteIndex, json_hash
from basicgym_cli.dataset.ownership import written_by_us
from basicgym_cli.dataset.publishing import Workspace, workspace_for
from basicgym_cli.dataset.store import Location
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning import provenance
from basicgym_cli.planning.cost import refuse_if_too_large
from basicgym_cli.planning.plan import Outcome, Plan
from basicgym_cli.usercode.seeding import keeping_globals
from basicgym_cli.workflows.lock import Lock


def _changes(plan: Plan, stored: dict[str, Json]) -> list[str]:
    if plan.dependencies.has_objects:
        return ["the config holds Python objects, which cannot be compared between runs"]
    if list(stored) != [dataset.name for dataset in plan.datasets]:
        return ["the config differs in its sweep"]
    compare = (provenance.input_changes, provenance.package_changes, provenance.output_changes)
    found = (
        line
        for d in plan.datasets
        for changes in compare
        for line in changes(stored[d.name], d.provenance)
    )
    return list(dict.fromkeys(found))


def _current_manifests(plan: Plan, workspace: Workspace, force: bool) -> list[Json] | None:
    """The output's manifests if it is what this plan makes. Raises if it must not be replaced."""
    out = workspace.out
    if out.is_file():
        raise UsageError(f"{out} is a file; the output is a folder")
    if not holds_data(out):
        if not workspace.was_publishing and out.holds_more_than_dot_files():
            raise UsageError(f"{out} is not empty and holds no dataset; choose another folder")
        return None
    if force:
        written_by_us(out)
        return None
    try:
        damage = integrity.problems(out, extras=False)
    except DatasetError as error:
        damage = [str(error)]
    if damage:
        written_by_us(out)  # it raises where --force would not help
        raise DatasetError(f"in {out}, {damage[0]}. Pass --force to generate it again")
    stored = {
        "" if location == out else location.name: read_manifest(location).document
        for location, _ in members(out)
    }
    if changes := _changes(plan, stored):
        shown = "\n  ".join(changes[:10])
        raise UsageError(f"{out} holds a different dataset:\n  {shown}\nPass --force to replace it")
    return list(stored.values())


def _suite_index(outcomes: Sequence[Outcome]) -> SuiteIndex:
    datasets = [Member.of(o.plan.name, o.plan.swept, o.manifest) for o in outcomes]
    return SuiteIndex(
        format_version=FORMAT_VERSION,
        digest=json_hash([member.digest for member in datasets]),
        episodes=sum(member.episodes for member in datasets),
        rows=sum(member.rows for member in datasets),
        datasets=datasets,
    )


def _make(plan: Plan, workspace: Workspace, executor: Executor, lock: Lock | None) -> None:
    plan.lay_out()
    for finding in plan.findings():
        executor.progress.warn(finding)
    workspace.prepare(plan.key())
    refuse_if_too_large(plan, workspace)
    for dataset in plan.datasets:
        (workspace.data / dataset.name).make_folder()
    with executor.on(plan, workspace) as perform:
        outcomes = plan.carry_out(perform, workspace.data, workspace.drafts)
    if lock:
        lock.check_results(plan, [outcome.manifest.document for outcome in outcomes])
    if edited := plan.dependencies.edited():
        workspace.forget_receipts()
        raise BasicGymError(
            f"{edited[0]} changed during the run, so the files may not belong together; run again"
        )
    for outcome in outcomes:
        (workspace.data / outcome.plan.name / MANIFEST).write_json(outcome.manifest.document)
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
        plan, workspace = Plan(source.variants, source.folder), workspace_for(out)
        lock = Lock(source) if locked else None
        if lock:
            lock.check_inputs(plan)
        try:
            # Without a workspace to settle, an up-to-date folder needs no write access.
            current = None if workspace.is_unsettled else _current_manifests(plan, workspace, force)
            if current is None:
                with workspace.claimed():
                    current = _current_manifests(plan, workspace, force)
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
