"""Reading a dataset's manifest and a suite's index. Both are plain data, and checked as such."""

import json
import re
from typing import Any

import xxhash

from basicgym_cli.core.errors import DatasetError, UsageError
from basicgym_cli.core.spaces import Field
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import FORMAT_VERSION, VERSION
from basicgym_cli.dataset.store import Location

MANIFEST, SUITE = "_manifest.json", "_suite.json"

_KEYS = {
    MANIFEST: ("digest", "episodes", "rows", "files", "columns", "config", "spaces", "summary"),
    SUITE: ("datasets", "digest"),
}


def json_hash(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def sealed(document: Json) -> Json:
    """The document with a checksum of the rest of it."""
    rest = {key: value for key, value in document.items() if key != "checksum"}
    return {**rest, "checksum": json_hash(rest)}


def trusted(document: Json, folder: Location) -> Json:
    """A manifest or an index, unless it has changed since it was sealed."""
    if sealed(document) != document:
        file = folder / (SUITE if "datasets" in document else MANIFEST)
        raise DatasetError(f"{file} is damaged or was edited: its checksum does not match")
    return document


def _read(folder: Location, name: str) -> Json:
    try:
        document: Json = (folder / name).read_json()
        version = document["format_version"]
        if version > FORMAT_VERSION:
            raise DatasetError(
                f"{folder} has format version {version}, newer than the {FORMAT_VERSION} that "
                f"basicgym {VERSION} reads; upgrade basicgym-cli"
            )
        if missing := [key for key in _KEYS[name] if key not in document]:
            raise KeyError(missing[0])
        parts = [entry["name"] for entry in document["files" if name == MANIFEST else "datasets"]]
        if not all(re.fullmatch(r"\w[\w.+-]*", part) for part in parts):
            raise ValueError("it names a file outside its folder")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DatasetError(f"{folder / name} is damaged: {cause}") from None
    return document


def is_suite(folder: Location) -> bool:
    return (folder / SUITE).is_file()


def holds_data(folder: Location) -> bool:
    return (folder / MANIFEST).is_file() or is_suite(folder)


def refuse_inside_dataset(location: Location) -> None:
    if location.is_local and holds_data(location.parent):
        raise UsageError(
            f"{location} would lie inside a dataset, where Parquet readers would take it for rows; "
            "choose another place with -o"
        )


def read_manifest(folder: Location) -> Json:
    if (folder / MANIFEST).is_file():
        return _read(folder, MANIFEST)
    if is_suite(folder):
        example = members(folder)[0][0]
        raise UsageError(
            f"{folder} is a suite; name one of its datasets, such as {example}, "
            "or in Python use load_suite"
        )
    if folder.is_file():
        raise UsageError(f"{folder} is a file; name the dataset's folder")
    if not folder.exists():
        raise UsageError(f"there is no dataset at {folder}")
    raise DatasetError(f"{folder} is not a whole dataset: {MANIFEST} is missing")


def read_suite(folder: Location) -> Json:
    if not is_suite(folder):
        read_manifest(folder)
        raise UsageError(f"{folder} is one dataset, not a suite; use load")
    return _read(folder, SUITE)


def read_top(folder: Location) -> Json:
    """The index of a suite, or else the manifest."""
    return read_suite(folder) if is_suite(folder) else read_manifest(folder)


def members(folder: Location) -> list[tuple[Location, Json]]:
    """Each dataset of a suite with its swept values; for one dataset, just that."""
    if not is_suite(folder):
        return [(folder, {})]
    return [(folder / entry["name"], entry["swept"]) for entry in read_suite(folder)["datasets"]]


def stored_fields(manifest: Json) -> list[Field]:
    return [Field(c["name"], tuple(c["shape"]), c["dtype"]) for c in manifest["columns"]]
