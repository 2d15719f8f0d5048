"""Publishing logs that were made elsewhere."""

import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Family
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.spaces import Field, describe, row_bytes
from basicgym_cli.core.types import Rows, as_rows
from basicgym_cli.core.versions import DATA_VERSION, FORMAT_VERSION
from basicgym_cli.dataset import integrity
from basicgym_cli.dataset.checked_file import checksums
from basicgym_cli.dataset.columns import flat_columns
from basicgym_cli.dataset.digest import dataset_digest, piece_episodes
from basicgym_cli.dataset.manifest import MANIFEST, read_top, refuse_inside_dataset
from basicgym_cli.dataset.models import (
    IMPORTED,
    Column,
    Coverage,
    Manifest,
    Part,
    Spaces,
    json_hash,
)
from basicgym_cli.dataset.publishing import workspace_for
from basicgym_cli.dataset.store import Location
from basicgym_cli.dataset.writer import PartWriter, parquet_options, part_name
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.planning.provenance import package_versions
from basicgym_cli.planning.tally import Tally
from basicgym_cli.planning.targets import UNSEEN_ACTIONS, leaves_certain_actions
from basicgym_cli.rollout.columns import refuse_unstorable
from basicgym_cli.workflows.output_folder import holds_dataset_to_keep

_DECIDING = ("digest", "config", "spaces")
_GROUP_BYTES, _FILE_GROUPS = 8 << 20, 64
_ROWS_PER_STATE = 10  # with fewer, counts say too little for the logs to be treated as a table


def repeats_its_states(obs: Array) -> bool:
    return len(np.unique(obs, axis=0)) * _ROWS_PER_STATE <= len(obs)


@dataclass(frozen=True)
class Logs:
    """Whole episodes, numbered from 0. `arrays` has each field as (row, ...)."""

    observation_space: Space[Any]
    actions: Actions
    fields: list[Field]
    arrays: dict[str, Array]
    families: dict[str, Family]  # of `behavior` and each target

    def rows(self, start: int = 0, stop: int | None = None) -> Rows:
        """In the engine's layout."""
        return as_rows({name: values[start:stop] for name, values in self.arrays.items()})

    @property
    def is_tabular(self) -> bool:
        if not isinstance(self.observation_space, spaces.Discrete | spaces.MultiDiscrete):
            return False
        return self.actions.discrete and repeats_its_states(self.arrays["obs"])


def _write_parts(logs: Logs, piece: int, folder: Location, drafts: Path) -> list[Part]:
    episode = logs.arrays["episode"]
    count, piece_bytes = episode[-1] + 1, row_bytes(logs.fields) * len(episode) * piece
    group = piece * max(1, int(_GROUP_BYTES * count / piece_bytes))
    parts, options = [], parquet_options(logs.fields, logs.observation_space, "snappy")
    for number, first in enumerate(range(0, count, group * _FILE_GROUPS)):
        stop, draft = int(min(first + group * _FILE_GROUPS, count)), drafts / part_name(number)
        edges = episode.searchsorted([*range(first, stop, group), stop])
        with PartWriter(draft, logs.fields, piece, options) as writer:
            for span in itertools.pairwise(edges):
                writer.write(flat_columns(logs.fields, logs.rows(*span)), None)
        checksum, blocks = checksums(draft)
        parts.append(
            Part(
                name=draft.name,
                first_episode=first,
                episodes=stop - first,
                rows=writer.rows,
                bytes=draft.stat().st_size,
                checksum=checksum,
                blocks=blocks,
                hash_sum=f"{writer.hash_sum:032x}",
            )
        )
        (folder / draft.name).take(draft)
    return parts


def _manifest(logs: Logs, lengths: Array, gamma: float, piece: int, parts: list[Part]) -> Manifest:
    rows, targets = logs.rows(), [name for name in logs.families if name != "behavior"]
    weighed = [name for name in targets if {"pscore", f"pscore_{name}"} <= rows.keys()]
    uncovered = [n for n in weighed if logs.actions.discrete and leaves_certain_actions(rows, n)]
    config = {
        "episodes": len(lengths),
        "gamma": gamma,
        "env": {"id": IMPORTED},
        "behavior": {"type": IMPORTED},
        "targets": {name: {"type": IMPORTED} for name in targets},
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        digest=dataset_digest(logs.fields, (int(part.hash_sum, 16) for part in parts)),
        episodes=len(lengths),
        rows=int(lengths.sum()),
        true_values={},
        coverage={
            name: Coverage(covered=False, reason=UNSEEN_ACTIONS)
            if name in uncovered
            else Coverage(covered=True, reason=None)
            for name in targets
        },
        summary=Tally.of(rows, lengths, weighed).summary(),
        data_version=DATA_VERSION,
        config=config,
        config_hash=json_hash(config),
        sources={},
        dependencies={},
        packages=package_versions(),
        # If every episode ended by itself, a target may well outlast the longest.
        horizon=int(lengths.max()) if rows["truncated"].any() else None,
        tabular=logs.is_tabular,
        spaces=Spaces(
            observation=describe(logs.observation_space),
            action=describe(logs.actions.space),
            action_labels=None,
        ),
        columns=[Column(name=f.name, shape=f.shape, dtype=f.dtype) for f in logs.fields],
        families=logs.families,
        info_columns={},
        piece_episodes=piece,
        files=parts,
    )


def publish(logs: Logs, gamma: float, out: Location, force: bool) -> None:
    """As with a generated dataset, `out` appears whole or not at all."""
    if not 0 <= gamma <= 1:
        raise UsageError(f"gamma must be from 0 to 1, not {gamma}")
    refuse_unstorable(logs.fields)
    refuse_inside_dataset(out)
    lengths, workspace = np.bincount(logs.arrays["episode"]), workspace_for(out)
    piece = piece_episodes(len(lengths), int(lengths.max()), logs.fields)
    with workspace.claimed():
        is_taken = holds_dataset_to_keep(workspace, force)
        workspace.prepare(json_hash(IMPORTED))
        workspace.data.make_folder()
        with tempfile.TemporaryDirectory(dir=workspace.drafts) as drafts:
            parts = _write_parts(logs, piece, workspace.data, Path(drafts))
        manifest = _manifest(logs, lengths, float(gamma), piece, parts)
        if not is_taken:
            (workspace.data / MANIFEST).write_json(manifest.document)
            workspace.publish()
        elif not _is_stored(manifest, out):
            raise UsageError(f"{out} holds a different dataset; pass force=True to replace it")


def _is_stored(manifest: Manifest, out: Location) -> bool:
    stored = read_top(out).document
    return all(stored.get(key) == manifest.document[key] for key in _DECIDING) and not (
        integrity.problems(out, extras=False)
    )
