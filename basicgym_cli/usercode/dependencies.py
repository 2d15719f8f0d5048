"""The files and packages behind a config's data, found without running any of them."""

import ast
import functools
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

from basicgym_cli.core.checksum import file_checksum
from basicgym_cli.usercode import script_scan

_DATA_SUFFIX = re.compile(r"\.(np[yz]|csv|json|ya?ml|toml|xml|parquet|h5|pth?|pkl|d3|onnx)", re.I)
_FOLDER_FILES = 1000  # a larger folder is not looked into


@functools.cache
def _distributions_by_module() -> Any:
    return metadata.packages_distributions()


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@functools.cache
def _packages_behind(module: str) -> dict[str, str]:
    """The versions of a module's distribution and of whatever that one names as a requirement."""
    owners = [module] if installed_version(module) else _distributions_by_module().get(module, [])
    requirements = [line for owner in owners for line in metadata.requires(owner) or ()]
    names = owners + [
        re.split(r"[^\w.-]", line, maxsplit=1)[0]
        for line in requirements
        if not re.search(r"extra\s*==\s*.(all|dev|doc|test|lint)", line)
    ]
    versions = {name.lower().replace("_", "-"): installed_version(name) for name in names}
    return {name: version for name, version in versions.items() if version}


class Dependencies:
    def __init__(self) -> None:
        self._used: dict[Path, str] = {}  # code, models and tracks, with their checksums
        self._named: dict[Path, str] = {}  # files that the code or its arguments mention
        self._code_reads = self._code_writes = False
        self.modules: dict[str, Path] = {}  # those of the files that are imported by name
        self.libraries: set[str] = set()  # the installed modules that they import
        self.packages: dict[str, str] = {}
        self.settings: dict[str, str] = {}  # what a registry holds for an env id
        self.has_objects = False  # live Python objects, which cannot be compared between runs

    @property
    def files(self) -> dict[Path, str]:
        return {
            p: checksum for p, checksum in self._named.items() if self._is_input(p)
        } | self._used

    def _is_input(self, path: Path) -> bool:
        """Where the code writes files, one that it mentions may be its own log."""
        may_be_read = self._code_reads and path.suffix != ".log"
        return not self._code_writes or may_be_read or bool(_DATA_SUFFIX.fullmatch(path.suffix))

    def update(self, other: "Dependencies") -> None:
        self._used |= other._used
        self._named |= other._named
        self._code_reads |= other._code_reads
        self._code_writes |= other._code_writes
        self.modules |= other.modules
        self.packages |= other.packages
        self.settings |= other.settings
        self.has_objects |= other.has_objects

    def edited(self) -> list[Path]:
        """The code, models and tracks that have changed since they were added."""
        return [
            path
            for path, was in self._used.items()
            if not path.is_file() or file_checksum(path) != was
        ]

    def add_file(self, path: Path) -> None:
        if path not in self._used:
            self._used[path] = file_checksum(path)

    def add_package(self, module: str) -> None:
        self.libraries.add(module)
        self.packages |= _packages_behind(module)

    def add_named_files(self, value: Any, folder: Path) -> None:
        """Add what a value's strings name, from `folder` or the current one."""
        if isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                self.add_named_files(item, folder)
        elif isinstance(value, str | Path):
            for place in {Path(os.path.abspath(folder / value)), Path(os.path.abspath(value))}:
                is_data_folder = os.path.isdir(place) and not folder.is_relative_to(place)
                self._add_named(_files_in(place) if is_data_folder else [place])
        elif not isinstance(value, int | float | None):
            self.has_objects = True

    def _add_named(self, paths: Iterable[Path]) -> None:
        for path in paths:
            name = Path(os.path.abspath(path))
            if name in self._named:  # several roots can lead to one large file
                continue
            if os.path.isfile(path) and os.path.getsize(path) and os.access(path, os.R_OK):
                self._named[name] = file_checksum(path)

    def add_script(self, path: Path, folder: Path, package: str = "") -> None:
        """Add a Python file and, from any depth of it, what it imports."""
        self.add_file(path)
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):
            return  # importing it will say why
        for module in script_scan.imports(tree, package):
            self.add_module(module, folder)
        texts, roots = script_scan.short_strings(tree), [path.parent, Path.cwd()]
        roots += [path.parent / text for text in texts if os.path.isdir(path.parent / text)]
        names = [text for text in texts if re.search(r".\.\w+$", text)]
        self._add_named(root / name for root in roots for name in names)
        self._code_reads |= any(map(script_scan.reads, ast.walk(tree)))
        self._code_writes |= any(map(script_scan.writes, ast.walk(tree)))

    def add_module(self, module: str, folder: Path) -> None:
        """Add an installed module by its package's version, and any other by its files."""
        parts = module.split(".")
        if not all(parts) or parts[0] in ("basicgym_cli", "__main__"):
            return
        search = [str(folder)] + ([] if parts[0] in sys.stdlib_module_names else sys.path)
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            spec = _find_spec(parts[depth - 1], search, top_level=depth == 1)
            if spec is None:
                return
            search = list(spec.submodule_search_locations or ())
            place = Path(os.path.abspath(spec.origin or search[0]))
            if {"site-packages", "dist-packages"} & set(place.parts) and _packages_behind(parts[0]):
                return self.add_package(parts[0])
            if place.is_file() and name not in self.modules:
                self.modules[name] = place
                self.add_script(place, folder, name if search else name.rpartition(".")[0])


def _files_in(folder: Path) -> list[Path]:
    found = list(islice(folder.rglob("[!.]*"), _FOLDER_FILES + 1))
    return [path for path in found if len(found) <= _FOLDER_FILES and path.suffix != ".pyc"]


def _find_spec(name: str, search: list[str], top_level: bool) -> Any:
    spec = importlib.machinery.PathFinder.find_spec(name, search)
    if spec is None and top_level and name not in sys.stdlib_module_names:
        with suppress(ImportError, ValueError):  # an editable install has a finder of its own
            spec = importlib.util.find_spec(name)
    return spec if spec and (spec.origin or spec.submodule_search_locations) else None
