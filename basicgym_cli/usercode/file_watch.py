"""Which files the user's code opens, as Python's audit events report them.

Native code that opens a file by itself raises no event. Arrow's Parquet readers, which pandas
uses, are too common to miss, so they are wrapped.
"""

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from basicgym_cli.core.checksum import file_checksum
from basicgym_cli.usercode.holdings import LIBRARY_FOLDERS, OUR_FOLDER

_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/share", "/usr/lib", f"{sys.prefix}/share")
_NOT_DATA = tuple(folder + os.sep for folder in (*LIBRARY_FOLDERS, OUR_FOLDER, *_SYSTEM))
# Our files that call the user's code, which may be a class from an installed package.
_CALLERS = tuple(
    os.path.join(OUR_FOLDER, *name.split("/"))
    for name in ("usercode/loader.py", "envs/adapters", "envs/basic/custom.py", "policies/python")
)
_OVERWRITES = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_CREAT


def checksum_now(path: Path) -> str | None:
    """None unless it is a file that can be read."""
    with suppress(OSError):
        return file_checksum(path) if path.is_file() else None
    return None


@dataclass
class FileUse:
    """`read` has each file's checksum when it was first read, unless the code had written it."""

    read: dict[Path, str] = field(default_factory=dict)
    writable: set[Path] = field(default_factory=set)  # opened in a way that can change them
    torn: set[Path] = field(default_factory=set)  # read in two versions

    @contextmanager
    def watching(self) -> Iterator[None]:
        _watchers.append(self)
        try:
            yield
        finally:
            _watchers.pop()

    def update(self, later: FileUse) -> None:
        for path, checksum in later.read.items():
            is_own_output = path in self.writable and path not in self.read
            if not is_own_output and self.read.setdefault(path, checksum) != checksum:
                self.torn.add(path)
        self.writable |= later.writable

    def _note(self, path: Path, reads: bool, writes: bool) -> None:
        is_new = path not in self.read and path not in self.writable
        if reads and is_new and (checksum := checksum_now(path)):
            self.read[path] = checksum
        if writes:
            self.writable.add(path)


_watchers: list[FileUse] = []


@functools.cache
def listen() -> None:
    """A hook cannot be removed, so it is added only once the user's code is needed."""
    from pyarrow import parquet

    sys.addaudithook(_on_event)
    for reader in (parquet.ParquetFile, parquet.ParquetDataset):
        reader.__init__ = _reporting(reader.__init__)


def _reporting(constructor: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(constructor)
    def construct(reader: Any, *args: Any, **keywords: Any) -> None:
        constructor(reader, *args, **keywords)
        if _watchers:
            for name in getattr(reader, "files", args[:1]):  # a dataset may be a folder of files
                _on_open(name, True, False, sys._getframe().f_back)

    return construct


def _on_event(event: str, args: tuple[Any, ...]) -> None:
    if not _watchers:
        return
    if event == "open":
        name, flags = args[0], args[2]
        reads, writes = not flags & _OVERWRITES, bool(flags & (_OVERWRITES | os.O_RDWR))
    elif event == "os.rename":
        name, reads, writes = args[1], False, True
    elif event == "sqlite3.connect":
        name, reads, writes = args[0], True, True
    else:
        return
    _on_open(name, reads, writes, sys._getframe().f_back)


def _on_open(name: Any, reads: bool, writes: bool, caller: FrameType | None) -> None:
    if isinstance(name, str | bytes | os.PathLike):
        path = _data_file(os.path.abspath(os.fsdecode(name)), reads)
        if path and _is_users_doing(caller, is_module=path.suffix == ".py"):
            _watchers[-1]._note(path, reads, writes)


def _data_file(path: str, reads: bool) -> Path | None:
    if path.startswith(_NOT_DATA) or path.endswith((".nbi", ".nbc")):
        return None
    if f"{os.sep}site-packages{os.sep}" in path:  # a package's version stands for its files
        return None
    if "__pycache__" not in path:
        return Path(path)
    with suppress(ValueError):  # bytecode stands for its source
        return Path(importlib.util.source_from_cache(path)) if reads else None
    return None


def _is_users_doing(frame: FrameType | None, is_module: bool) -> bool:
    """Not ours, nor that of a library which is being imported or is quoting a line of source."""
    while frame:
        file = frame.f_code.co_filename
        if file.startswith(OUR_FOLDER):
            return file.startswith(_CALLERS)
        if file.endswith("linecache.py") or (
            file.startswith("<frozen importlib") and not is_module
        ):
            return False
        if not file.startswith((*LIBRARY_FOLDERS, "<")) and os.path.isabs(file):
            return True
        frame = frame.f_back
    return False
