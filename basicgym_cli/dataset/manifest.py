"""Reading a dataset's manifest and a suite's index. Both are plain data, and checked as such."""

import functools
from contextlib import suppress

from pydantic import ValidationError

from basicgym_cli.core.errors import DatasetError, UsageError
from basicgym_cli.core.types import Json
from basicgym_cli.core.versions import FORMAT_VERSION, VERSION
from basicgym_cli.dataset.models import Document, Manifest, SuiteIndex, sealed
from basicgym_cli.dataset.store import Location

MANIFEST, SUITE = "_manifest.json", "_suite.json"


def _read[D: Document](file: Location, kind: type[D]) -> D:
    """The one place where a malformed or edited manifest is refused."""
    try:
        document = file.read_json()
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise DatasetError(
                f"{file.parent} has format version {version}, newer than the {FORMAT_VERSION} that "
                f"basicgym {VERSION} reads; upgrade basicgym-cli"
            )
        if sealed(document) != document:
            raise DatasetError(f"{file} is damaged or was edited: its checksum does not match")
        return kind.parse(document)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")
    except KeyError as error:
        cause = f"it lacks {error}"
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        cause = str(error)
    raise DatasetError(f"{file} is damaged: {cause}")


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


@functools.lru_cache(maxsize=1)
def _listed_checksums(index: Location, stamp: object) -> dict[str, str]:
    """Kept while the index has this stamp, or opening a suite's datasets would be quadratic."""
    return {member.name: member.checksum for member in _read(index, SuiteIndex).datasets}


def _is_misplaced(manifest: Manifest, folder: Location) -> bool:
    """Whether the suite around the folder, if there is one, lists another dataset by its name."""
    index, own = folder.parent / SUITE, manifest.checksum
    # A dataset is whole without its suite, and at the top of a bucket it has no parent.
    with suppress(OSError, ValueError, DatasetError):
        stamp = index.stamp()
        if stamp and _listed_checksums(index, stamp).get(folder.name, own) != own:
            _listed_checksums.cache_clear()  # a store's stamps are whole seconds
            return _listed_checksums(index, stamp).get(folder.name, own) != own
    return False


def read_manifest(folder: Location) -> Manifest:
    if (folder / MANIFEST).is_file():
        manifest = _read(folder / MANIFEST, Manifest)
        if _is_misplaced(manifest, folder):
            raise DatasetError(
                f"{folder} is swapped or replaced: it is not the dataset that {SUITE} lists"
            )
        return manifest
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


def read_suite(folder: Location) -> SuiteIndex:
    if not is_suite(folder):
        read_manifest(folder)
        raise UsageError(f"{folder} is one dataset, not a suite; use load")
    return _read(folder / SUITE, SuiteIndex)


def read_top(folder: Location) -> Manifest | SuiteIndex:
    """The index of a suite, or else the manifest."""
    return read_suite(folder) if is_suite(folder) else read_manifest(folder)


def members(folder: Location) -> list[tuple[Location, Json]]:
    """Each dataset of a suite with its swept values; for one dataset, just that."""
    if not is_suite(folder):
        return [(folder, {})]
    return [(folder / entry.name, entry.swept) for entry in read_suite(folder).datasets]
