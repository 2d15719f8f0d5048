"""A file or folder on the local disk or in an object store."""

import json
import os
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from basicgym_cli.core.addresses import local_path, remote_scheme
from basicgym_cli.core.checksum import stream_checksum
from basicgym_cli.core.errors import UsageError

_LOCAL = fs.LocalFileSystem()
_LARGEST_COPY = 5 * 10**9  # S3 refuses to copy a larger object in one request


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem = field(hash=False)
    path: str
    scheme: str = ""  # "s3://", or empty for the local disk

    @classmethod
    def of(cls, where: str | os.PathLike[str] | Location) -> Location:
        if isinstance(where, Location):
            return where
        text = os.fspath(where)
        if not (scheme := remote_scheme(text)):
            return cls(_LOCAL, Path(os.path.realpath(local_path(text))).as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(scheme + text[len(scheme) :])
        except (pa.ArrowException, OSError) as error:
            cause = str(error).replace(text, "the address")
            if "@" in text:  # the parser would quote pieces of the key
                cause = "the address cannot be used; give credentials in environment variables"
            raise UsageError(f"cannot open {scheme}:// storage: {cause}") from None
        path = path.rstrip("/")
        if {"", ".", ".."} & set(path.removeprefix("/").split("/")):
            raise UsageError(f"a {scheme}:// address names a bucket, and has no //, . or .. in it")
        return cls(filesystem, path, f"{scheme}://")

    def __str__(self) -> str:
        return self.path if self.is_local else self.scheme + quote(self.path, safe="/=+,:")

    def __truediv__(self, name: str) -> Location:
        return Location(self.filesystem, f"{self.path}/{name}" if name else self.path, self.scheme)

    @property
    def is_local(self) -> bool:
        return not self.scheme

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> Location:
        return Location(self.filesystem, self.path.rpartition("/")[0], self.scheme)

    def _type(self) -> fs.FileType:
        return self.filesystem.get_file_info(self.path).type

    def exists(self) -> bool:
        return bool(self._type() != fs.FileType.NotFound)

    def is_file(self) -> bool:
        return bool(self._type() == fs.FileType.File)

    def stamp(self) -> tuple[int, int] | None:
        """A file's size and time of change; None if there is no such file."""
        found = self.filesystem.get_file_info(self.path)
        return (found.size, found.mtime_ns) if found.is_file else None

    def files(self) -> dict[str, int]:
        """The size of each file below this folder, by relative path."""
        found = self.filesystem.get_file_info(
            fs.FileSelector(self.path, allow_not_found=True, recursive=True)
        )
        return {
            f.path[len(self.path) + 1 :]: f.size for f in found if f.type != fs.FileType.Directory
        }

    def holds_more_than_dot_files(self) -> bool:
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return any(not entry.base_name.startswith(".") for entry in entries)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def checksum(self) -> str:
        with self.filesystem.open_input_stream(
            self.path, None, None if self.is_local else 1 << 24
        ) as stream:
            return stream_checksum(stream)

    def read_json(self) -> Any:
        with self.open() as stream:
            return json.loads(stream.read())

    def write_json(self, value: Any, indent: int | None = 2) -> None:
        """All of it or none of it. With no `indent`, Python encodes several times as fast."""
        data = (json.dumps(value, indent=indent, allow_nan=False) + "\n").encode()
        if not self.is_local:
            with self.filesystem.open_output_stream(self.path, None) as stream:
                stream.write(data)
            return
        draft = Path(f"{self.path}.{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(data)
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def take(self, file: Path) -> None:
        """Move a finished local file here."""
        if self.is_local:
            file.replace(self.path)
        else:
            with file.open("rb") as source:
                self._upload(source)

    def _upload(self, source: Any) -> None:
        with self.filesystem.open_output_stream(self.path, None) as sink:
            shutil.copyfileobj(source, sink, 1 << 24)

    def copy_from(self, source: Location, size: int) -> None:
        """Copy a file of `size` bytes within one store."""
        if size <= _LARGEST_COPY:
            self.filesystem.copy_file(source.path, self.path)
        else:
            with source.open() as stream:
                self._upload(stream)

    def make_folder(self) -> None:
        if self.is_local:  # object stores have no folders to make
            os.makedirs(self.path, exist_ok=True)

    def delete_file(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    def delete_folder(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path)
