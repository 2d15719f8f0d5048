"""Checking stored files against their manifest."""

from concurrent.futures import ThreadPoolExecutor

from basicgym_cli.core.cores import core_count
from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.dataset.digest import dataset_digest
from basicgym_cli.dataset.manifest import (
    MANIFEST,
    SUITE,
    Json,
    is_suite,
    read_manifest,
    read_suite,
    sealed,
    stored_fields,
)
from basicgym_cli.dataset.store import Place


def our_files(folder: Place) -> list[str]:
    """The files that we wrote here, by relative path, with manifests after what they list."""
    if not is_suite(folder):
        return [*(entry["name"] for entry in read_manifest(folder)["files"]), MANIFEST]
    listed = read_suite(folder)["datasets"]
    names = [
        f"{d['name']}/{name}" for d in listed for name in (*d["files"], MANIFEST) if "/" not in name
    ]
    return [*names, SUITE]


def _file_problems(
    folder: Place, manifest: Json, sizes: dict[str, int], prefix: str, pool: ThreadPoolExecutor
) -> list[str]:
    entries = manifest["files"]
    owners = {entry["checksum"]: entry["name"] for entry in entries}

    def problem(entry: Json) -> str | None:
        name = prefix + entry["name"]
        if name not in sizes:
            return f"{name} is missing"
        checksum = (folder / entry["name"]).checksum()
        if checksum == entry["checksum"]:
            return None
        if checksum in owners:
            return f"{name} is swapped: it holds the contents of {owners[checksum]}"
        return f"{name} is damaged or replaced: its checksum is not the manifest's"

    problems = [found for found in pool.map(problem, entries) if found]
    sums = [int(entry["hash_sum"], 16) for entry in entries]
    if (
        sealed(manifest) != manifest
        or dataset_digest(stored_fields(manifest), sums) != manifest["digest"]
    ):
        problems.insert(
            0, f"{prefix}{MANIFEST} is damaged or was edited: its checksum does not match"
        )
    return problems


def problems(folder: Place, extras: bool = True) -> list[str]:
    """A line for each damaged, missing, swapped or extra file of a dataset or a suite."""
    with ThreadPoolExecutor(core_count()) as pool:
        if not is_suite(folder):
            manifest, sizes = read_manifest(folder), folder.files()
            found = _file_problems(folder, manifest, sizes, "", pool)
        else:
            index, sizes = read_suite(folder), folder.files()
            found = (
                []
                if sealed(index) == index
                else [f"{SUITE} is damaged or was edited: its checksum does not match"]
            )
            for entry in index["datasets"]:
                name = entry["name"]
                try:
                    manifest = read_manifest(folder / name)
                except BasicGymError as error:
                    found.append(f"{name}: {error}")
                    continue
                if manifest.get("checksum") != entry["checksum"]:
                    found.append(
                        f"{name} is swapped or replaced: it is not the dataset that {SUITE} lists"
                    )
                found += _file_problems(folder / name, manifest, sizes, f"{name}/", pool)
    if extras:
        # Readers of Parquet folders skip names that start with a dot, such as .DS_Store.
        others = sorted(sizes.keys() - set(our_files(folder)))
        found += [
            f"{name} is extra: the manifest does not list it"
            for name in others
            if "/." not in f"/{name}"
        ]
    return found
