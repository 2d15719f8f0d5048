"""What a dataset's rows were made from, and how two such records differ. For files, see Sources."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numba
import numpy
import pyarrow

from basicgym_cli.config.public import HIDDEN, as_json
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import DATA_VERSION, VERSION
from basicgym_cli.dataset.models import json_hash
from basicgym_cli.planning.setup import Setup

KEYS = ("data_version", "config", "config_hash", "dependencies")


def provenance(setup: Setup, folder: Path) -> Json:
    """`dependencies` are the packages that can change the rows; built-in code has none."""
    config = setup.config.model_dump(warnings=False)
    decides_rows = {key: value for key, value in config.items() if key != "output"}
    # The order of targets is that of their columns, and the user's code may iterate over its args.
    in_written_order = json.dumps(as_json(decides_rows, folder, hide=False))
    return {
        "data_version": DATA_VERSION,
        "config": as_json(config, folder),
        "config_hash": json_hash([in_written_order, setup.dependencies.settings]),
        "dependencies": dict(sorted(setup.dependencies.packages.items())),
    }


def package_versions() -> dict[str, str]:
    return {"basicgym-cli": VERSION} | {
        m.__name__: m.__version__ for m in (numpy, numba, pyarrow, gymnasium)
    }


def changed_keys(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from changed_keys(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new and HIDDEN not in str(new):  # 0.1.0 may have stored it in the clear
        yield f"the config differs: {key} was {old!r:.60}, now {new!r:.60}"


def config_changes(old: Json, new: Json) -> list[str]:
    if old["config_hash"] == new["config_hash"]:
        return []
    was, now = ({**record["config"], "output": None} for record in (old, new))
    return list(changed_keys(was, now, "")) or [
        "the config differs in the order of some keys, in a hidden value, "
        "or in the env's registration"
    ]


def package_changes(old: Json, new: Json) -> list[str]:
    was, now = old["dependencies"], new["dependencies"]
    return [
        f"the package {name} was {was.get(name, 'absent')}, now {now.get(name, 'absent')}"
        for name in was | now
        if was.get(name) != now.get(name)
    ]


def output_changes(old: Json, new: Json) -> list[str]:
    return list(changed_keys(old["config"].get("output"), new["config"].get("output"), "output"))


def result_changes(old: Json, new: Json) -> list[str]:
    """Differences in the rows and true values, with what may explain them."""
    changes = []
    if old["digest"] != new["digest"]:
        changes.append(f"the rows differ: the digest was {old['digest']}, now {new['digest']}")
    for name in old["true_values"] | new["true_values"]:
        was, now = (record["true_values"].get(name, {}).get("value") for record in (old, new))
        if was != now:
            changes.append(f"the true value of {name} was {was}, now {now}")
    if not changes:
        return []
    sizes = [
        {one.get("episodes") for one in x["true_values"].values()} - {None} for x in (old, new)
    ]
    if old["digest"] == new["digest"] and sizes[0] != sizes[1] and len(sizes[0]) == 1:
        return [*changes, f"to keep the true values, set `truth: {{episodes: {min(sizes[0])}}}`"]
    causes = package_changes(old, new)
    if old["data_version"] != new["data_version"]:
        causes.append(
            f"the data version was {old['data_version']}, now {new['data_version']}; "
            "see the changelog"
        )
    old_files, new_files = (one["sources"] | one.get("files_read", {}) for one in (old, new))
    causes += [f"the file {name} is new" for name in new_files if name not in old_files]
    causes += [f"the file {name} is no longer used" for name in old_files if name not in new_files]
    unexplained = (
        "no input or package differs: the code is not deterministic, or depends on something "
        "else, such as an environment variable"
    )
    return changes + (causes or [unexplained])
