"""Where a config's files and code come from, and a record of which ones it used."""

import copy
import importlib
import importlib.util
import inspect
import os
import sys
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import field_serializer, model_validator

from basicgym_cli.core.errors import (
    ConfigError,
    UsageError,
    blaming,
    install_hint,
    nearest,
)
from basicgym_cli.core.params import Params, key
from basicgym_cli.usercode.dependencies import Dependencies, files_in
from basicgym_cli.usercode.file_watch import listen
from basicgym_cli.usercode.holdings import LIBRARY_FOLDERS, OUR_FOLDER
from basicgym_cli.usercode.scripts import run_script
from basicgym_cli.usercode.seeding import same_world

_EXTRA_OF_MODULE = {
    **dict.fromkeys(["basicgym", "scope_rl", "rtbgym", "recgym", "gym"], "scope-rl"),
    **dict.fromkeys(["moog", "moog_demos", "dm_env"], "moog"),
    "d3rlpy": "d3rlpy",
}
# The user's modules that we imported, each with the hash of all the sources that it came with.
_imported: dict[str, str] = {}
_INSTALLED = (*LIBRARY_FOLDERS, OUR_FOLDER)


class Loader:
    """Resolves the paths and code references of one config.

    `folder` is the config's own; None refuses all files and code, for a config that was read from
    a dataset. On a cluster worker, `mirror` holds copies of the user's files at their full paths.
    """

    def __init__(self, folder: Path | None, mirror: Path | None = None) -> None:
        self._folder = folder
        self._mirror = mirror
        self.dependencies = Dependencies()
        # The registry's entry for the env id, for workers in which nothing would register it.
        self.registered: Any = None
        self._moves: ExitStack | None = None

    def trust(self, what: str) -> Path:
        if self._folder is None:
            raise UsageError(f"the dataset was made with {what}; pass its config with --config")
        return self._folder

    def local(self, path: Path) -> Path:
        return self._mirror / path.relative_to(path.anchor) if self._mirror else path

    def _absolute(self, text: str) -> Path:
        return self.local(Path(os.path.abspath(self.trust(text) / os.path.expanduser(text))))

    def file(self, text: str) -> Path:
        path = self._absolute(text)
        if not os.path.isfile(path):
            raise ConfigError(f"there is no file {text!r} (looked for {path})")
        self.dependencies.add_file(path)
        return path

    def arguments(self, args: Any) -> None:
        """Count the files that a user's arguments name among the sources.

        No one can tell which strings are paths, so none is rewritten. If one names something beside
        the config, the code runs in that folder, from here to the end of `building`.
        """
        listen()
        if self._folder is not None:
            self.dependencies.add_arguments(args, self.local(self._folder))
            if self.dependencies.workdir and self._moves:
                self._moves.enter_context(chdir(self.dependencies.workdir))

    @contextmanager
    def building(self) -> Iterator[None]:
        with ExitStack() as self._moves:
            yield
        self._moves = None

    def inputs(self, names: Sequence[str]) -> None:
        """Count these files, and all in these folders, among the sources."""
        for index, name in enumerate(names):
            path = self._absolute(name)
            if not path.exists():
                raise ConfigError(f"there is no file or folder {name!r} (looked for {path})", index)
            for file in filter(Path.is_file, files_in(path) if path.is_dir() else [path]):
                self.dependencies.add_file(file)

    def module(self, text: str) -> Any:
        """Import 'file.py' or 'package.module', as it is on disk now."""
        listen()
        path = self.file(text) if text.lower().endswith(".py") else None
        folder = path.parent if path else self.local(self.trust(text))

        def scan() -> Dependencies:
            found = Dependencies()
            if path:
                found.add_script(path, folder)
            else:
                found.add_module(text, folder)
            self.dependencies.update(found)
            return found

        search_path = {*sys.path, str(folder)}
        module = _import(text, path, folder, scan())
        if set(sys.path) != search_path:  # the code has extended it, to import from there
            scan()
        return module

    def load(self, reference: Any) -> Any:
        """The object behind 'file.py:Name' or 'package.module:Name'. Objects pass through."""
        if not isinstance(reference, str):
            self.dependencies.has_objects = True
            return reference
        where, _, name = reference.rpartition(":")
        if not where or not name:
            raise ConfigError(f"write file.py:Name or package.module:Name, not {reference!r}")
        found = self.module(where.strip())
        for part in name.strip().split("."):
            if not hasattr(found, part):
                public = [n for n, v in vars(found).items() if callable(v) and n[0] != "_"]
                raise ConfigError(f"{where} has no {part!r}. {nearest(part, public)}")
            found = getattr(found, part)
        return found


def _forget(name: str) -> None:
    module = sys.modules.pop(name)
    package, _, last = name.rpartition(".")
    # `from package import last` looks here first, and a folder with no __init__.py stays loaded.
    held = getattr(sys.modules.get(package), "__dict__", {})
    if held.get(last) is module:
        del held[last]


def forget_imports() -> None:
    """Have the user's modules run again, since they may hold what they once read or counted."""
    for name in _imported:
        if str(getattr(sys.modules.get(name), "__file__", "")).endswith(".py"):
            _forget(name)


def _import(text: str, path: Path | None, folder: Path, dependencies: Dependencies) -> Any:
    stamp = xxhash.xxh3_64_hexdigest(repr(sorted(dependencies.files.items())).encode())
    for name, file in dependencies.modules.items():
        loaded = getattr(sys.modules.get(name), "__file__", None)
        # Python would reuse a module that was edited since, or a namesake from another folder.
        if loaded and (_imported.get(name) != stamp or Path(loaded) != file):
            _forget(name)
        if name not in sys.modules:
            # Bytecode is stamped in whole seconds, and would hide a quick edit.
            cached = Path(importlib.util.cache_from_source(str(file)))
            if os.access(cached.parent, os.W_OK):
                cached.unlink(missing_ok=True)
        _imported[name] = stamp
    # It stays on the path for imports inside the user's functions.
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()
    if (
        "scope-rl" in dependencies.packages
    ):  # RTBGym cannot be imported without it; NumPy 2 dropped it
        vars(np)["issubsctype"] = lambda array, kind: np.issubdtype(array.dtype, kind)
    if "torch" in dependencies.libraries:  # its generator must exist in order to be seeded
        importlib.import_module("torch")
    known = set(sys.modules)
    warnings.filterwarnings("ignore", ".*Overriding environment")  # each run registers it again
    with same_world(), blaming(f"importing {text}"):
        try:
            return run_script(path, stamp) if path else importlib.import_module(text)
        except ModuleNotFoundError as error:
            raise ConfigError(_missing_module(text, error)) from error
        finally:
            for name in sys.modules.keys() - known:  # also those whose names the code computes
                origin = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
                if origin.startswith(str(folder)) and not origin.startswith(_INSTALLED):
                    _imported.setdefault(name, stamp)


def _missing_module(text: str, error: ModuleNotFoundError) -> str:
    missing = (error.name or "").partition(".")[0]
    message = f"cannot import {text}: {error}"
    if missing in _EXTRA_OF_MODULE:
        message += f". Install it with {install_hint(_EXTRA_OF_MODULE[missing])}"
    if missing == "basicgym":
        message += ", or use BaseStateTransitionFunction and BaseRewardFunction from basicgym_cli"
    return message


def name_of(thing: Any) -> str:
    return getattr(thing, "__name__", type(thing).__name__)


def construct(factory: Callable[..., Any], args: dict[str, Any], **offered: Any) -> Any:
    """Call a user's class with its `args` and with those of `offered` that it takes."""
    signature = inspect.signature(factory, annotation_format=Format.STRING)
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    keywords = {k: v for k, v in offered.items() if takes_any or k in signature.parameters} | args
    try:
        signature.bind(**keywords)
    except TypeError as error:
        allowed = ", ".join(signature.parameters) or "nothing"
        raise ConfigError(f"{name_of(factory)}: {error}. It takes: {allowed}", "args") from None
    with same_world(), blaming(f"building {name_of(factory)}"):
        return factory(**copy.deepcopy(keywords))  # so that instances share no list or dict


class Code(Params):
    """The user's code, with arguments. A bare reference stands for {class: reference}."""

    reference: Any = key(
        "file.py:Name, relative to the config, or package.module:Name.", alias="class"
    )
    args: dict[str, Any] = key("Keyword arguments for building it.", {})

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_reference(cls, data: Any) -> Any:
        data = data if isinstance(data, dict) else {"class": data}
        if isinstance(data.get("class", ""), int | float | list | dict | None):
            raise ConfigError("expected file.py:Name or package.module:Name", "class")
        return data

    @field_serializer("reference")
    def _keep_objects(self, reference: Any) -> Any:
        # Pydantic would take a dataclass instance apart.
        return reference if isinstance(reference, str) else f"<object {name_of(reference)}>"

    def load(self, loader: Loader) -> Any:
        loader.arguments(self.args)
        return loader.load(self.reference)
