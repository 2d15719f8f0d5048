"""What a dataset's rows were made from, and how two such records differ."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numba
import numpy
import pyarrow

from basicgym_cli.config.public import HIDDEN, as_json, relative_name
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import DATA_VERSION, VERSION
from basicgym_cli.dataset.models import json_hash
from basicgym_cli.planning.setup import Setup

KEYS = ("data_version", "config", "config_hash", "sources", "dependencies")


def provenance(setup: Setup, folder: Path) -> Json:
    """`dependencies` are the packages that can change the rows; built-in code has none."""
    config, sources = setup.config.model_dump(warnings=False), dict[str, str]()
    for path, checksum in sorted(setup.dependencies.files.items()):
        name = relative_name(path, folder)
        sources[f"{name} ({len(sources)})" if name in sources else name] = checksum
    decides_rows = {key: value for key, value in config.items() if key != "output"}
    # The order of targets is that of their columns, and the user's code may iterate over its args.
    in_written_order = json.dumps(as_json(decides_rows, folder, hide=False))
    return {
        "data_version": DATA_VERSION,
        "config": as_json(config, folder),
        "config_hash": json_hash([in_written_order, setup.dependencies.settings]),
        "sources": sources,
        "dependencies": dict(sorted(setup.dependencies.packages.items())),
    }


def package_versions() -> dict[str, str]:
    return {"basicgym-cli": VERSION} | {
        m.__name__: m.__version__ for m in (numpy, numba, pyarrow, gymnasium)
    }


def _changed_keys(old: Any, new: Any, key: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changed_keys(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new and HIDDEN not in str(new):  # 0.1.0 may have stored it in the clear
        yield f"the config differs: {key} was {old!r:.60}, now {new!r:.60}"


def input_changes(old: Json, new: Json) -> list[str]:
    """Differences in what the user controls, and in our data version."""
    changes = []
    if old["data_version"] != new["data_version"]:
        changes.append(
            f"the data version was {old['data_version']}, "
            f"now {new['data_version']}; see the changelog"
        )
    if old["config_hash"] != new["config_hash"]:
        keys = list(
            _changed_keys({**old["config"], "output": None}, {**new["config"], "output": None}, "")
        )
        changes += keys or [
            "the config differs in the order of some keys, in a hidden value, "
            "or in the env's registration"
        ]
    for name in old["sources"] | new["sources"]:
        if name not in old["sources"]:
            changes.append(f"the file {name} is new")
        elif name not in new["sources"]:
            changes.append(f"the file {name} is no longer used")
        elif old["sources"][name] != new["sources"][name]:
            changes.append(f"the file {name} has changed")
    return changes


def package_changes(old: Json, new: Json) -> list[str]:
    was, now = old["dependencies"], new["dependencies"]
    return [
        f"the package {name} was {was.get(name, 'absent')}, now {now.get(name, 'absent')}"
        for name in was | now
        if was.get(name) != now.get(name)
    ]


def output_changes(old: Json, new: Json) -> list[str]:
    return list(_changed_keys(old["config"].get("output"), new["config"].get("output"), "output"))


def result_changes(old: Json, new: Json) -> list[str]:
    """Differences in the rows and true values, with the packages that may explain them."""
    changes = []
    if old["digest"] != new["digest"]:
        changes.append(f"the rows differ: the digest was {old['digest']}, now {new['digest']}")
    for name in old["true_values"] | new["true_values"]:
        was, now = (record["true_values"].get(name, {}).get("value") for record in (old, new))
        if was != now:
            changes.append(f"the true value of {name} was {was}, now {now}")
    if not changes:
        return []
    unexplained = (
        "no input or package differs; `basicgym check` looks for code that is not deterministic"
    )
    return changes + (package_changes(old, new) or [unexplained])
