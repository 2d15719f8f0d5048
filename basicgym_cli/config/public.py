"""A config as manifests and lock files show it: JSON, with no absolute path or secret."""

import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from basicgym_cli.usercode.loader import name_of

HIDDEN = "<hidden>"
_SECRET_KEY = re.compile(
    r"passw(or)?d|credential|(api|access|private)[_-]?key|(secret|token|auth(orization)?)(?![a-z])",
    re.I,
)


def relative_name(path: Path | str, folder: Path) -> str:
    """The path from the config's folder or, from further away than its parent, the bare name."""
    relative = Path(os.path.relpath(path, folder))
    return (
        relative.name
        if relative.parts[:2] == ("..", "..") or len(folder.parts) < 3
        else relative.as_posix()
    )


def _text(value: str, folder: Path, hide: bool) -> str:
    if os.path.isabs(value) and len(value) > 1 and "\0" not in value:
        return relative_name(value, folder) if hide or value.startswith(f"{folder}/") else value
    if hide and "://" in value:
        return re.sub(r"\?.*", f"?{HIDDEN}", re.sub(r"://[^/]*@", f"://{HIDDEN}@", value))
    return value


def as_json(value: Any, folder: Path, hide: bool = True) -> Any:
    """With `hide` off, secrets and outside paths stay as they are."""
    if isinstance(value, dict):
        return {
            str(key): HIDDEN
            if hide and isinstance(item, str) and _SECRET_KEY.search(str(key))
            else as_json(item, folder, hide)
            for key, item in value.items()
        }
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist(), folder, hide)
    if isinstance(value, list | tuple | range):
        return [as_json(item, folder, hide) for item in value]
    if isinstance(value, str):
        return _text(value, folder, hide)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return value if isinstance(value, int | None) else f"<object {name_of(value)}>"
