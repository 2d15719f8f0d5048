"""What a path or an address means. Every command and function reads them here."""

import os
import re
from pathlib import Path

from basicgym_cli.core.errors import UsageError


def _scheme(text: str) -> str:
    """Such as "s3" or "file"; empty for a plain path. One letter is a Windows drive."""
    found = re.match(r"([A-Za-z][A-Za-z0-9+.-]+):/", text)
    if not found:
        return ""
    scheme = found[1].lower()
    if scheme != "file" and not text.startswith("//", len(scheme) + 1):
        raise UsageError(
            f"an address starts with {scheme}://, with two slashes. "
            "In Python, pass it as a string: a Path drops one"
        )
    if "#" in text or (scheme == "file" and "?" in text):
        raise UsageError(
            f"# and ? end the name in a {scheme}:// address; write them as %23 and %3F"
        )
    return scheme


def remote_scheme(text: str) -> str:
    """The scheme of an object store's address; empty for anything on the local disk."""
    scheme = _scheme(text)
    return "" if scheme == "file" else scheme


def local_path(where: str | os.PathLike[str]) -> Path:
    """The place on this machine that a path, a ~ path or a file:// address names."""
    text = os.fspath(where)
    scheme = _scheme(text)
    if scheme == "file":
        from pyarrow import ArrowException, fs

        try:
            return Path(fs.FileSystem.from_uri(scheme + text[4:].replace(" ", "%20"))[1])
        except ArrowException:
            raise UsageError(f"cannot read {text}; write file:///full/path, or a path") from None
    if scheme:
        raise UsageError(f"only a dataset can be at a {scheme}:// address; name a local path here")
    expanded = os.path.expanduser(text)
    if expanded.startswith("~"):
        raise UsageError(f"{text} names no user's home; write ~/ for yours, or ./ before the name")
    return Path(expanded)
