"""Reading a part so that no byte reaches the Parquet decoder unchecked.

The manifest has a checksum for each block of a file, so a read costs only the blocks it touches.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import xxhash

from basicgym_cli.core.errors import DatasetError
from basicgym_cli.dataset.models import Part
from basicgym_cli.dataset.store import Location

BLOCK_BYTES = 1 << 20  # part of the format
_DIGITS = 16  # of a block's checksum
_MISMATCH = "its checksum is not the manifest's"


def checksums(file: Path) -> tuple[str, str]:
    """Of a whole file, and of each of its blocks, joined. One block needs none of its own."""
    whole, blocks, buffer = xxhash.xxh3_128(), list[str](), memoryview(bytearray(BLOCK_BYTES))
    with file.open("rb") as stream:
        while count := stream.readinto(buffer):
            whole.update(buffer[:count])
            blocks.append(xxhash.xxh3_64_hexdigest(buffer[:count]))
    return whole.hexdigest(), "".join(blocks) if len(blocks) > 1 else ""


class _CheckedStream(io.RawIOBase):
    """Reads whole blocks and checks them. It keeps the last ones, as columns lie side by side."""

    def __init__(self, stream: pa.NativeFile, part: Part) -> None:
        self._stream, self._part, self._position = stream, part, 0
        self._start, self._held = 0, pa.py_buffer(b"")

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._part.bytes)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def hold(self, start: int, stop: int) -> None:
        """Fetch and check these bytes in one request, unless they are at hand."""
        if self._start <= start and stop <= self._start + len(self._held):
            return
        start -= start % BLOCK_BYTES
        stop = min(stop + -stop % BLOCK_BYTES, self._part.bytes)
        self._stream.seek(start)
        data = self._stream.read_buffer(stop - start)
        for offset in range(0, stop - start, BLOCK_BYTES):
            self._check((start + offset) // BLOCK_BYTES, data[offset : offset + BLOCK_BYTES])
        self._start, self._held = start, data

    def _check(self, number: int, block: pa.Buffer) -> None:
        if self._part.bytes <= BLOCK_BYTES:
            found, listed = xxhash.xxh3_128_hexdigest(block), self._part.checksum
        elif self._part.blocks:
            found = xxhash.xxh3_64_hexdigest(block)
            listed = self._part.blocks[number * _DIGITS : (number + 1) * _DIGITS]
        else:
            return  # CheckedFile has checked the whole of it
        if found != listed:
            raise OSError(_MISMATCH)

    def read_buffer(self, count: int) -> pa.Buffer:
        """What pyarrow calls in place of `read`, to avoid a copy."""
        start, stop = self._position, min(self._position + count, self._part.bytes)
        self.hold(start, stop)
        self._position = stop
        return self._held[start - self._start : stop - self._start]


class CheckedFile:
    """One Parquet file of a dataset. Damage to what is read of it raises a DatasetError."""

    def __init__(self, folder: Location, part: Part) -> None:
        self.location, self.part = folder / part.name, part
        # Release 0.1.0 stored no checksums of blocks, so its files are checked whole, once.
        self._needs_whole_check = part.bytes > BLOCK_BYTES and not part.blocks

    @contextmanager
    def open(self, span: tuple[int, int] | None = None) -> Iterator[pa.NativeFile]:
        """The file, for pyarrow. `span` is a range of bytes that will all be needed."""
        try:
            if self._needs_whole_check and self.location.checksum() != self.part.checksum:
                raise OSError(_MISMATCH)
            self._needs_whole_check = False
            with self.location.open() as stream:
                if stream.size() != self.part.bytes:
                    raise OSError("its size is not the manifest's")
                checked = _CheckedStream(stream, self.part)
                if span:
                    checked.hold(*span)
                yield pa.PythonFile(checked, "r")
        except FileNotFoundError as error:
            raise DatasetError(f"{self.location} is missing; run `basicgym verify`") from error
        except (OSError, pa.ArrowException, KeyError) as error:
            is_outage = getattr(error, "errno", None) or str(error).startswith("AWS Error")
            state = "unreadable" if is_outage else "damaged"
            raise DatasetError(
                f"{self.location} is {state} ({error}); run `basicgym verify`"
            ) from error
