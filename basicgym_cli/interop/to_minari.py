"""Export to Minari, in HDF5: its Arrow and Parquet writers are quadratic in the episode count."""

import itertools
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from basicgym_cli.core.actions import logged_action_space
from basicgym_cli.core.errors import UsageError, require
from basicgym_cli.core.progress import Progress
from basicgym_cli.core.spaces import NULL, leaves, nest
from basicgym_cli.dataset.columns import field_array
from basicgym_cli.dataset.manifest import refuse_inside_dataset
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.dataset.store import Location
from basicgym_cli.interop.minari_spec import env_spec, why_no_spec
from basicgym_cli.numerics.arrays import Array

_NATIVE = ("episode", "step", "action", "reward", "terminated", "truncated")


def _info_arrays(name: str, column: pa.ChunkedArray) -> dict[str, Array]:
    """HDF5 has no null and no ragged list, so a mask goes beside each, and lists become JSON."""
    if pa.types.is_list(column.type) or pa.types.is_string(column.type):
        text = (
            v if isinstance(v, str) else "" if v is None else json.dumps(v)
            for v in column.to_pylist()
        )
        values = np.fromiter(text, object)
    else:
        values = column.fill_null(pa.scalar(0).cast(column.type)).to_numpy()
    return {name: values, f"has_{name}": column.is_valid().to_numpy()}


def _episodes(dataset: Reader, table: pa.Table) -> Iterator[Any]:
    from minari.data_collector import EpisodeBuffer

    arrays = {
        name: field_array(field, table)
        for name, field in dataset.fields.items()
        if field.dtype != NULL
    }
    obs = [
        (arrays.pop(field.name), arrays.pop(f"next_{field.name}")) for field in dataset.obs_fields
    ]
    infos = {name: values for name, values in arrays.items() if name not in _NATIVE}
    for name in dataset.metadata.info_columns:
        infos |= _info_arrays(name, table[name])
    actions = dataset.actions
    if dataset.logs_unclipped_actions:
        infos["executed_action"] = dataset.executed(arrays["action"])
    for start, stop in itertools.pairwise([*np.flatnonzero(arrays["step"] == 0), len(table)]):
        span = slice(start, stop)
        seen = (np.concatenate([now[span], following[stop - 1 : stop]]) for now, following in obs)
        action = arrays["action"][span]
        yield EpisodeBuffer(
            observations=nest(dataset.observation_space, seen),
            actions=action.astype(np.int64) if actions.discrete else actions.nested(action),
            rewards=arrays["reward"][span],
            terminations=arrays["terminated"][span],
            truncations=arrays["truncated"][span],
            infos={name: values[span] for name, values in infos.items()},
        )


def _refuse_unstorable_keys(dataset: Reader) -> None:
    paths = [
        path
        for space in (dataset.observation_space, dataset.action_space)
        for path, _ in leaves(space)
    ]
    for key in [*(key for path in paths for key in path), *dataset.metadata.info_columns]:
        if "/" in str(key) or key in ("", "."):
            raise UsageError(f"Minari cannot hold the key {key!r}: HDF5 reads it as a path")


def _reference_scores(dataset: Reader) -> dict[str, float]:
    references = dataset.metadata.references
    if references is None:
        return {}
    return {"ref_min_score": references.low.value, "ref_max_score": references.high.value}


def _notes(dataset: Reader) -> Iterator[str]:
    if reason := why_no_spec(dataset):
        yield f"{reason}, so recover_environment will not work"
    if dataset.metadata.references is None:
        yield "for get_normalized_score, generate the dataset with `references: true`"
    if dataset.fields["pscore"].dtype == NULL:
        cause = "unknown" if dataset.metadata.is_imported else "deterministic"
        yield f"the behaviour is {cause}, so there is no pscore to export"
    else:
        yield (
            "Minari has no field for propensities: "
            "pscore and any extra columns are in each episode's infos"
        )
    if dataset.metadata.info_columns:
        yield (
            "Minari cannot hold nulls or ragged lists: "
            "has_info_<key> marks the rows with a value; lists are JSON"
        )
    if dataset.logs_unclipped_actions:
        yield (
            "actions are the samples that pscore scores, "
            "and may leave the space; infos has executed_action"
        )


def _dataset_id(destination: Path) -> tuple[str, bool]:
    """Minari wants an id to be the folder's path below its store. Also: whether it is in there."""
    store = Path(os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari/datasets"))
    parts, is_in_store = destination.resolve().parts[-1:], False
    for spelt in (os.path.abspath, os.path.realpath):  # either may be reached through a link
        if Path(spelt(destination)).is_relative_to(spelt(store)):
            parts, is_in_store = Path(spelt(destination)).relative_to(spelt(store)).parts, True
            break
    dataset_id = "/".join(parts)
    if not re.fullmatch(r"([-\w][-\w/]*[-\w]/)?[-\w]+-v\d+", dataset_id):
        raise UsageError(
            f"Minari cannot list a dataset at {destination}. Name it like poles-v0 or "
            "lab/poles-v0: letters, digits, _ and -, with a version at the end"
        )
    for depth, name in enumerate(parts[:-1], 1):
        if name == "data" or store.joinpath(*parts[:depth], "data").exists():
            raise UsageError(
                f"Minari takes a folder that holds `data` for a dataset, so it would not find "
                f"{dataset_id}; choose another namespace"
            )
    return dataset_id, is_in_store


def export_minari(dataset: Reader, destination: Path, progress: Progress) -> Path:
    """Write DESTINATION/data, whole or not at all."""
    import minari
    from minari.dataset.minari_storage import MinariStorage
    from minari.namespace import create_namespace, list_local_namespaces

    if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
        raise UsageError(f"{destination} exists; choose a new folder")
    refuse_inside_dataset(Location.of(destination))
    _refuse_unstorable_keys(dataset)
    dataset_id, is_in_store = _dataset_id(destination)
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    spaces = dataset.observation_space, logged_action_space(dataset.actions)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=destination.parent) as temporary:
        draft = Path(temporary, "draft")
        draft.mkdir()
        # By default it would store images as lossy JPEG.
        storage = MinariStorage.new(draft / "data", *spaces, env_spec(dataset), jpeg_encoding=False)
        storage.update_metadata(
            {
                "dataset_id": dataset_id,
                "minari_version": minari.__version__,
                "algorithm_name": dataset.metadata.config["behavior"]["type"],
                "basicgym": dataset.manifest,
                **_reference_scores(dataset),
            }
        )
        with progress.stage(dataset.most_rows) as advance:
            for table in dataset.map_tables(lambda table: table):
                storage.update_episodes(_episodes(dataset, table))
                advance(len(table))
        draft.replace(destination)
    namespace = dataset_id.rpartition("/")[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)
    if not is_in_store:
        progress.note(f"note: to load {dataset_id}, set MINARI_DATASETS_PATH={destination.parent}")
    for note in _notes(dataset):
        progress.note(f"note: {note}")
    return destination


def exporter(form: str) -> Callable[[Reader, Path, Progress], Path]:
    if form.lower() != "minari":
        raise UsageError(f"cannot export to {form!r}. Allowed: minari")
    require("minari", "minari")
    return export_minari
