"""Checking stored files against their manifest."""

from basicgym_cli.core.cores import map_on_cores
from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.dataset.manifest import (
    MANIFEST,
    SUITE,
    is_suite,
    read_manifest,
    read_suite,
    read_top,
)
from basicgym_cli.dataset.models import Manifest, Member, Part, SuiteIndex
from basicgym_cli.dataset.store import Location


def our_files(folder: Location) -> list[str]:
    """The files that we wrote here, by relative path, with manifests after what they list."""
    if not is_suite(folder):
        return [*(entry.name for entry in read_manifest(folder).files), MANIFEST]
    listed = read_suite(folder).datasets
    names = [f"{d.name}/{name}" for d in listed for name in (*d.files, MANIFEST)]
    return [*names, SUITE]


def _file_problems(
    folder: Location, manifest: Manifest, sizes: dict[str, int], prefix: str
) -> list[str]:
    owners = {entry.checksum: entry.name for entry in manifest.files}

    def problem(entry: Part) -> str | None:
        name = prefix + entry.name
        if name not in sizes:
            return f"{name} is missing"
        checksum = (folder / entry.name).checksum()
        if checksum == entry.checksum:
            return None
        if checksum in owners:
            return f"{name} is swapped: it holds the contents of {owners[checksum]}"
        return f"{name} is damaged or replaced: its checksum is not the manifest's"

    each = map_on_cores if len(manifest.files) > 1 else map
    return list(filter(None, each(problem, manifest.files)))


def _member_problems(suite: Location, entry: Member, sizes: dict[str, int]) -> list[str]:
    name, folder = entry.name, suite / entry.name
    try:
        manifest = read_manifest(folder)
    except BasicGymError as error:
        return [str(error)]
    return _file_problems(folder, manifest, sizes, f"{name}/")


def problems(folder: Location, extras: bool = True) -> list[str]:
    """A line for each damaged, missing, swapped or extra file. A damaged manifest raises."""
    top, sizes = read_top(folder), folder.files()
    if isinstance(top, SuiteIndex):
        found = [line for one in top.datasets for line in _member_problems(folder, one, sizes)]
    else:
        found = _file_problems(folder, top, sizes, "")
    others = sorted(sizes.keys() - set(our_files(folder))) if extras else []
    # Readers of Parquet folders skip names that start with a dot, such as .DS_Store.
    visible = [name for name in others if "/." not in f"/{name}"]
    return found + [f"{name} is extra: the manifest does not list it" for name in visible]
