"""File checksums: XXH3-128, which guards against accidents, not against forgery."""

from pathlib import Path
from typing import Any

import xxhash


def stream_checksum(stream: Any) -> str:
    checksum, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 20))
    while count := stream.readinto(buffer):
        checksum.update(buffer[:count])
    return checksum.hexdigest()


def file_checksum(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as stream:
        return stream_checksum(stream)
