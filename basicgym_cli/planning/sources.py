"""The files behind a run: those that its config leads to, and those that its code opened."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from basicgym_cli.config.public import relative_name
from basicgym_cli.core.errors import BasicGymError
from basicgym_cli.core.types import Json
from basicgym_cli.usercode.dependencies import Dependencies
from basicgym_cli.usercode.file_watch import FileUse, checksum_now

_MOST_WRITTEN = 100  # names kept; code that writes more is logging, and will not read them


def opened_name(path: Path, folder: Path) -> str:
    """A name from which the file can be found again, and which never spells the home folder."""
    home = Path(os.path.expanduser("~"))
    if path.anchor != folder.anchor:
        return path.name
    nearest_common = Path(os.path.commonpath([path, folder]))
    if path.is_relative_to(home) and not nearest_common.is_relative_to(home):
        return f"~/{path.relative_to(home).as_posix()}"
    return Path(os.path.relpath(path, folder)).as_posix()


def edited_during_the_run(path: Path) -> BasicGymError:
    return BasicGymError(
        f"{path} changed during the run, so the rows may not belong together; run again"
    )


def source_checksums(files: Mapping[Path, str], folder: Path) -> dict[str, str]:
    sources: dict[str, str] = {}
    for path, checksum in sorted(files.items()):
        name = relative_name(path, folder)
        sources[f"{name} ({len(sources)})" if name in sources else name] = checksum
    return sources


class Sources:
    """`opened` grows as the code runs. What the code writes, such as its log, is no input."""

    def __init__(self, folder: Path, dependencies: Dependencies, opened: FileUse) -> None:
        self._folder, self._dependencies, self._opened = folder, dependencies, opened
        self._changed: set[Path] = set()

    def settle(self) -> None:
        """Look at every file again, once the code has finished."""
        known = self._opened.read | self._dependencies.files
        edited = {path for path, was in known.items() if checksum_now(path) != was}
        self._changed = edited | self._opened.torn

    @property
    def edited(self) -> list[Path]:
        """The inputs that something other than the code changed during the run."""
        return sorted(self._changed - self._opened.writable - self._logs(self._dependencies))

    @property
    def rewritten(self) -> list[Path]:
        """The files that the code first read and then changed."""
        return sorted(self._changed & self._opened.writable & self._opened.read.keys())

    @property
    def _written(self) -> set[Path]:
        return self._opened.writable - (self._opened.read.keys() - self._changed)

    def _logs(self, dependencies: Dependencies) -> set[Path]:
        """The files that arguments name, but that are output, or lie unread among output."""
        written, read = self._written, self._opened.read
        written_in = {parent for path in written for parent in path.parents}
        return {
            path
            for path, (_, named) in dependencies.named.items()
            if path in written or (named in written_in and path not in read)
        }

    def record(self, dependencies: Dependencies, written_before: Iterable[str] = ()) -> Json:
        """The manifest's keys, for the dataset with these dependencies."""
        folder, written, earlier = self._folder, self._written, set(written_before)
        left_out = self._logs(dependencies) | {
            path for path in dependencies.named if opened_name(path, folder) in earlier
        }
        files = {path: sum for path, sum in dependencies.files.items() if path not in left_out}
        listed = self._dependencies.files
        read = {
            name: checksum
            for path, checksum in sorted(self._opened.read.items())
            if path not in listed and path not in written
            if (name := opened_name(path, folder)) not in earlier
        }
        names = sorted(opened_name(path, folder) for path in written if path.is_file())
        optional = {"files_read": read, "files_written": names[:_MOST_WRITTEN]}
        return {"sources": source_checksums(files, folder)} | {
            k: v for k, v in optional.items() if v
        }

    def changed_since(self, old: Json, dependencies: Dependencies) -> list[str]:
        """The files of an earlier record that now hold something else."""
        now = source_checksums(dependencies.files, self._folder)
        names = [name for name, was in old["sources"].items() if now.get(name, was) != was]
        for name, was in old.get("files_read", {}).items():
            names += [name] if checksum_now(self._path(name)) not in (was, None) else []
        return [f"the file {name} has changed" for name in names]

    def _path(self, name: str) -> Path:
        return Path(os.path.abspath(self._folder / os.path.expanduser(name)))

    def added_or_gone(self, old: Json, dependencies: Dependencies) -> list[str]:
        """How the set of files differs, after the code has run a few episodes."""
        new = self.record(dependencies, old.get("files_written", ()))
        was_read, all_sources = (
            old.get("files_read", {}),
            source_checksums(dependencies.files, self._folder),
        )
        added = (new["sources"].keys() - old["sources"].keys()) | (
            new.get("files_read", {}).keys() - was_read.keys()
        )
        gone = old["sources"].keys() - all_sources.keys()
        missing = [name for name in was_read if not self._path(name).is_file()]
        return [
            *(f"the file {name} is new" for name in sorted(added)),
            *(f"the file {name} is no longer used" for name in sorted(gone)),
            *(f"the file {name} is missing" for name in missing),
        ]
