"""One dataset of a run: what is known of it beforehand, and its manifest afterwards."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from basicgym_cli.config.public import as_json, setting_hash, with_references
from basicgym_cli.config.source import Variant
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.spaces import describe, row_bytes
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import FORMAT_VERSION
from basicgym_cli.dataset.digest import dataset_digest
from basicgym_cli.dataset.models import (
    Column,
    Coverage,
    Manifest,
    Part,
    References,
    Spaces,
)
from basicgym_cli.dataset.writer import part_name
from basicgym_cli.planning.provenance import package_versions, provenance
from basicgym_cli.planning.setup import (
    Setup,
)
from basicgym_cli.planning.shard import Shard, ShardReceipt
from basicgym_cli.planning.sizing import Layout
from basicgym_cli.planning.sources import Sources
from basicgym_cli.planning.tally import Tally
from basicgym_cli.planning.targets import UNSEEN_ACTIONS, uncovered_by_design
from basicgym_cli.planning.truth import Truths, true_value

_CONTEXT_VALUES = 1_000_000  # a larger action context would swamp the manifest
Receipts = Mapping[str, Any]  # by task key, each of its task's `receipt_type`


class DatasetPlan:
    """Holds no env, so that a large sweep stays small."""

    layout: Layout

    def __init__(self, variant: Variant, setup: Setup, folder: Path) -> None:
        self.name, self.swept = variant.name, variant.swept
        self.job, self.fields = setup.job, setup.fields
        self.mode, self.dependencies = setup.mode, setup.dependencies
        self.findings: list[Finding] = []
        self.provenance = provenance(setup, folder)
        self.provenance["config"] = with_references(self.provenance["config"], variant.references)
        self.provenance["setting_hash"] = setting_hash(
            setup.config, self.provenance["config"], folder
        )
        self._folder = folder

    def settle(
        self, setup: Setup, truths: Truths, references: References | None, solved: Json
    ) -> None:
        """`setup` has a number for each `score`, and a count of episodes for `transitions`."""
        spec, folder = setup.logged_spec, self._folder
        self.job, self._references = setup.job, references
        self._truth = truths.ask(setup)
        self._uncovered = {
            name: uncovered_by_design(setup, target) for name, target in setup.targets.items()
        }
        self._described: Json = {
            "horizon": spec.horizon,
            "tabular": setup.env.spec.mdp is not None,
            "spaces": Spaces(
                observation=describe(spec.observation_space),
                action=describe(spec.actions.space),
                action_labels=as_json(spec.actions.labels, folder, hide=False),
            ),
            "columns": [Column(name=f.name, shape=f.shape, dtype=f.dtype) for f in self.fields],
            "families": {name: policy.family for name, policy in setup.policies.items()},
        }
        if spec.action_context is not None and spec.action_context.size <= _CONTEXT_VALUES:
            self._described["action_context"] = spec.action_context.tolist()
        optional = {"track": spec.track, "references": references, "solved": solved}
        self._described |= {key: value for key, value in optional.items() if value}

    @property
    def raw_bytes(self) -> float:
        return self.job.config.episodes * self.layout.length * row_bytes(self.fields)

    def manifest(self, shards: Sequence[Shard], receipts: Receipts, sources: Sources) -> Manifest:
        done: list[ShardReceipt] = [receipts[shard.key] for shard in shards]
        files = [
            Part(
                name=part_name(number),
                first_episode=shard.episodes.start,
                episodes=receipt.tally.lengths.n,
                rows=receipt.rows,
                bytes=receipt.bytes,
                checksum=receipt.checksum,
                blocks=receipt.blocks,
                hash_sum=receipt.hash_sum,
            )
            for number, (shard, receipt) in enumerate(zip(shards, done, strict=True))
        ]
        unseen = {name: UNSEEN_ACTIONS for receipt in done for name in receipt.uncovered}
        reasons = self._uncovered | unseen
        members = self._described["families"]["behavior"].members or ()
        checked: Json = {"findings": self.findings} if self.findings else {}
        is_estimated = self.job.config.transitions and not self.mode.batch_invariant
        planned: Json = {"planned_episodes": self.layout.episodes} if is_estimated else {}
        return Manifest(
            format_version=FORMAT_VERSION,
            digest=dataset_digest(self.fields, (int(part.hash_sum, 16) for part in files)),
            episodes=sum(part.episodes for part in files),
            rows=sum(part.rows for part in files),
            true_values={name: true_value(tasks, receipts) for name, tasks in self._truth.items()},
            coverage={name: Coverage(covered=not why, reason=why) for name, why in reasons.items()},
            summary=Tally.merged([receipt.tally for receipt in done]).summary(
                self._references, members
            ),
            packages=package_versions(),
            info_columns=done[0].info_columns,
            piece_episodes=self.layout.piece,
            files=files,
            **self.provenance,
            **sources.record(self.dependencies),
            **self._described,
            **checked,
            **planned,
        )
