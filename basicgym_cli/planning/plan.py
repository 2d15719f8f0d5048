"""From a config's variants to tasks, and from their receipts to manifests."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from basicgym_cli.config.source import Variant
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.run_mode import COMPILED
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.digest import piece_episodes
from basicgym_cli.dataset.models import (
    Manifest,
    json_hash,
)
from basicgym_cli.dataset.store import Location
from basicgym_cli.planning.batching import expected_episodes
from basicgym_cli.planning.checks.examine import Examiner
from basicgym_cli.planning.dataset_plan import DatasetPlan, Receipts
from basicgym_cli.planning.files import Files
from basicgym_cli.planning.provenance import config_changes, package_versions
from basicgym_cli.planning.scores import Scorer, reference_setups
from basicgym_cli.planning.setup import (
    Builder,
    Job,
    Setup,
    identity,
    refuse_idle_limit,
    world_identity,
)
from basicgym_cli.planning.sizing import lay_out, needs_trial, trial_length
from basicgym_cli.planning.sources import Sources
from basicgym_cli.planning.task import Task, running
from basicgym_cli.planning.truth import Truths
from basicgym_cli.usercode.dependencies import Dependencies
from basicgym_cli.usercode.loader import forget_imports

Perform = Callable[[Sequence[Task]], Receipts]


@dataclass(frozen=True)
class Outcome:
    plan: DatasetPlan
    manifest: Manifest


class Plan:
    """Building one checks the whole config. Nothing is simulated before `examine` or `lay_out`.

    `mask` takes the config's secrets out of a text.
    """

    def __init__(
        self, variants: Sequence[Variant], folder: Path | None, mask: Callable[[str], str] = str
    ) -> None:
        forget_imports()
        self._mask = mask
        self.builder, self.dependencies, self._truths = Builder(folder), Dependencies(), Truths()
        self.mode, self.datasets = COMPILED, []
        self.scorer, self._is_laid_out = Scorer(self.builder), False
        self._examiner = Examiner(self.builder)
        limits_seen: dict[str, int | None] = {}
        for variant in variants:
            setup = self.builder.setup(Job(variant.config))
            refuse_idle_limit(variant, setup, limits_seen)
            for reference in reference_setups(self.builder, setup.job).values():
                setup.dependencies.update(reference.dependencies)
            self.dependencies.update(setup.dependencies)
            self.mode &= setup.mode
            self.datasets.append(DatasetPlan(variant, setup, folder or Path.cwd()))
        self.sources = Sources(folder or Path.cwd(), self.dependencies, self.builder.opened)

    def resolved(self, job: Job) -> tuple[Setup, Json]:
        """The job, built, with each `score` solved and `transitions` counted; and the solutions."""
        config, solved = self.scorer.solved(job)
        setup = self.builder.setup(job._replace(config=config))
        if config.transitions:
            with running(setup):
                count = expected_episodes(
                    setup.env, setup.behavior, config.seed, config.transitions
                )
            setup = self._with_episodes(setup.job, count)
        return setup, solved

    def _with_episodes(self, job: Job, count: int) -> Setup:
        return self.builder.setup(
            job._replace(config=job.config.model_copy(update={"episodes": count}))
        )

    def lay_out(self) -> None:
        """Settle all that needs a trial run: scores, counts of episodes, and the sizes of files."""
        if self._is_laid_out:
            return
        self._is_laid_out = True
        lengths: dict[object, float] = {}
        for dataset in self.datasets:
            setup, solved = self.resolved(dataset.job)
            dataset.settle(setup, self._truths, self.scorer.references(dataset.job), solved)
            question = (world_identity(setup.config), identity(setup.config.behavior))
            if not setup.config.transitions and needs_trial(setup) and question not in lengths:
                with running(setup):
                    lengths[question] = trial_length(setup)
            rows, count = setup.config.transitions, setup.config.episodes
            length = rows / count if rows else lengths.get(question) or setup.env.spec.horizon or 1
            dataset.layout = lay_out(setup, length)

    def lay_out_again(self, dataset: DatasetPlan, episodes: int | None) -> None:
        """For another count of episodes than its `transitions` were estimated to need."""
        if episodes and episodes != dataset.layout.episodes:
            setup = self._with_episodes(dataset.job, episodes)
            dataset.layout = lay_out(setup, dataset.layout.length)

    def examine(self) -> list[Finding]:
        """Check the user's code, and give each dataset its findings."""
        for dataset in self.datasets:
            setups = [] if dataset.mode.batch_invariant else [self.builder.setup(dataset.job)]
            references = reference_setups(self.builder, dataset.job).values()
            setups += [setup for setup in references if setup.behavior.user_objects()]
            found = dict.fromkeys(f for setup in setups for f in self._examiner.findings(setup))
            dataset.findings = [replace(f, message=self._mask(f.message)) for f in found]
        return list(dict.fromkeys(f for dataset in self.datasets for f in dataset.findings))

    def examine_tasks(self, tasks: Sequence[Task], receipts: Receipts) -> None:
        """Follow up what the env's code has done in these tasks. Raises as `refuse_unsound`."""
        for task in tasks:
            for finding in self._examiner.task_findings(task, receipts[task.key]):
                for dataset in self.datasets:
                    if world_identity(dataset.job.config) == world_identity(task.job.config):
                        dataset.findings.append(
                            replace(finding, message=self._mask(finding.message))
                        )
                self.refuse_unsound()

    @property
    def faults(self) -> list[str]:
        """What has been found unsound, unless the config is unchecked."""
        checked = (d for d in self.datasets if not d.job.config.unchecked)
        found = (f.message for d in checked for f in d.findings if f.kind == "unsound")
        return list(dict.fromkeys(found))

    def refuse_unsound(self) -> None:
        if faults := self.faults:
            shown = "\n  ".join(faults[:10])
            raise UserCodeError(
                f"the data would be wrong:\n  {shown}\nTo publish it anyway, set `unchecked: true`"
            )

    def input_changes(self, dataset: DatasetPlan, old: Json) -> list[str]:
        """How the config and the files differ from those of a manifest or a lock."""
        files = self.sources.changed_since(old, dataset.dependencies)
        return config_changes(old, dataset.provenance) + files

    def key(self) -> str:
        """Equal for two runs only if one may take over the other's finished files."""
        if self.dependencies.has_objects:
            return uuid.uuid4().hex
        parts = [(d.name, d.provenance, repr(d.layout)) for d in self.datasets]
        files = [self.sources.record(d.dependencies)["sources"] for d in self.datasets]
        return json_hash([parts, files, package_versions()])

    def carry_out(
        self, perform: Perform, data: Location | None = None, drafts: Path | None = None
    ) -> list[Outcome]:
        """Run every task, writing the files below `data` unless that is None."""
        files = [
            Files(str(index), d.job, d.layout, data and data / d.name, drafts)
            for index, d in enumerate(self.datasets)
        ]
        receipts: dict[str, Any] = {}
        _complete(files, perform, receipts, self._truths.tasks)
        files = [
            self._recounted(d, own, receipts) for d, own in zip(self.datasets, files, strict=True)
        ]
        _complete(files, perform, receipts)
        for receipt in receipts.values():
            self.builder.opened.update(receipt.opened)
        shards = [shard for own in files for shard in own.shards(receipts)]
        self.examine_tasks([*shards, *self._truths.tasks], receipts)
        self.sources.settle()
        outcomes = [
            Outcome(d, d.manifest(own.shards(receipts), receipts, self.sources))
            for d, own in zip(self.datasets, files, strict=True)
        ]
        _refuse_unknown_info_keys(outcomes)
        return outcomes

    def _recounted(self, dataset: DatasetPlan, files: Files, receipts: Receipts) -> Files:
        """A digest's pieces follow from the count of episodes, whose estimate may give others."""
        if not dataset.job.config.transitions:
            return files
        count = sum(receipts[shard.key].tally.lengths.n for shard in files.shards(receipts))
        setup = self._with_episodes(dataset.job, count)
        if piece_episodes(count, setup.env.spec.horizon, setup.fields) == files.layout.piece:
            return files
        self.lay_out_again(dataset, count)
        return replace(files, key=f"{files.key}-again", layout=dataset.layout)


def _complete(
    files: Sequence[Files], perform: Perform, receipts: dict[str, Any], others: Sequence[Task] = ()
) -> None:
    while due := [*(shard for own in files for shard in own.missing(receipts)), *others]:
        receipts |= perform(due)
        others = ()


def _refuse_unknown_info_keys(outcomes: Sequence[Outcome]) -> None:
    """Only the whole run can tell a mistyped key from a rare one."""
    found = [
        name.removeprefix("start_").replace(".", "_") + "_"
        for outcome in outcomes
        for name in outcome.manifest.info_columns
    ]
    for key in sorted({key for outcome in outcomes for key in outcome.plan.job.config.info_keys}):
        if not any(name.startswith(f"info_{key.replace('.', '_')}_") for name in found):
            raise ConfigError(
                f"the env's info never had the key {key!r}; `record: [info]` gives all", "record"
            )
