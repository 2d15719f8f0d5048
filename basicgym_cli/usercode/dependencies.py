"""The files and packages behind a config's data, found without running any of them."""

import ast
import functools
import glob
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any

from basicgym_cli.core.checksum import file_checksum
from basicgym_cli.usercode.file_watch import checksum_now

_FOLDER_FILES = 1000  # a larger folder that an argument names is not looked into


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
        self._used: dict[Path, str] = {}  # code, models, tracks and `inputs`, with their checksums
        # Files that arguments name: each one's checksum, and the file or folder that was named.
        self.named: dict[Path, tuple[str, Path]] = {}
        self.modules: dict[str, Path] = {}  # those of the files that are imported by name
        self.libraries: set[str] = set()  # the installed modules that they import
        self.packages: dict[str, str] = {}
        self.settings: dict[str, str] = {}  # what a registry holds for an env id
        self.has_objects = False  # live Python objects, which cannot be compared between runs
        self.workdir: Path | None = None  # where the code must run for its arguments' paths to hold

    @property
    def files(self) -> dict[Path, str]:
        return {path: checksum for path, (checksum, _) in self.named.items()} | self._used

    def update(self, other: Dependencies) -> None:
        self._used |= other._used
        self.named |= other.named
        self.modules |= other.modules
        self.packages |= other.packages
        self.settings |= other.settings
        self.has_objects |= other.has_objects
        self.workdir = self.workdir or other.workdir

    def add_file(self, path: Path) -> None:
        if path not in self._used:
            self._used[path] = file_checksum(path)

    def add_package(self, module: str) -> None:
        self.libraries.add(module)
        self.packages |= _packages_behind(module)

    def add_arguments(self, value: Any, folder: Path) -> None:
        """Add the files that a value's strings name, from `folder` or else the current one."""
        if isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                self.add_arguments(item, folder)
        elif isinstance(value, str | Path):
            text = os.path.expanduser(value) if "\0" not in str(value) else ""
            if text and not os.path.isabs(text) and _names_something(folder, text):
                self.workdir, text = folder, os.path.join(folder, text)
            if text:
                self._add_named(Path(os.path.abspath(text)), folder)
        elif not isinstance(value, int | float | None):
            self.has_objects = True

    def _add_named(self, named: Path, folder: Path) -> None:
        paths = [named]
        if os.path.isdir(named) and not folder.is_relative_to(named):
            paths = list(islice(files_in(named), _FOLDER_FILES + 1))
        for path in paths if len(paths) <= _FOLDER_FILES else ():
            if path not in self.named and (checksum := checksum_now(path)):
                self.named[path] = checksum, named

    def add_script(self, path: Path, folder: Path, package: str = "") -> None:
        """Add a Python file and, from any depth of it, what it imports."""
        self.add_file(path)
        try:
            tree = ast.parse(path.read_bytes())
        except SyntaxError, ValueError:
            return  # importing it will say why
        for module in _imports(tree, package):
            self.add_module(module, folder)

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


def _names_something(folder: Path, text: str) -> bool:
    """As it is, as a pattern, or as `model` names model.zip."""
    if os.path.exists(os.path.join(folder, text)):
        return True
    patterns = [f"{glob.escape(text)}.*", *([text] if re.search(r"[*?].*\.\w+$", text) else [])]
    found = (name for pattern in patterns for name in glob.iglob(pattern, root_dir=folder))
    return any(not name.endswith((".py", ".yaml", ".lock.json")) for name in found)


def files_in(folder: Path) -> Iterator[Path]:
    """At any depth, less hidden files, bytecode, and our own datasets and lock files."""
    for place, folders, names in os.walk(folder, followlinks=True):
        is_dataset = place != str(folder) and {"_manifest.json", "_suite.json"} & set(names)
        is_loop = Path(place).parent.resolve().is_relative_to(Path(place).resolve())
        if is_dataset or (is_loop and place != str(folder)):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__")))
        for name in sorted(names):
            if not name.startswith(".") and not name.endswith(".lock.json"):
                yield Path(place, name)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")):
            with suppress(ImportError):
                relative = "." * node.level + (node.module or "")
                parent = importlib.util.resolve_name(relative, package)
                yield from (f"{parent}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            function = getattr(node.func, "attr", getattr(node.func, "id", ""))
            if function in ("import_module", "__import__"):
                yield str(node.args[0].value)


def _find_spec(name: str, search: list[str], top_level: bool) -> Any:
    spec = importlib.machinery.PathFinder.find_spec(name, search)
    if spec is None and top_level and name not in sys.stdlib_module_names:
        with suppress(ImportError, ValueError):  # an editable install has a finder of its own
            spec = importlib.util.find_spec(name)
    return spec if spec and (spec.origin or spec.submodule_search_locations) else None
