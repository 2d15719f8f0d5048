"""The user's `file.py` scripts, as modules below this one.

A process that a script starts with `spawn` or `forkserver` imports its target by the module's
name. That imports this module first, which then finds the script on the inherited `sys.path`.
"""

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import xxhash

__path__: list[str] = []  # so that Python takes this module for a package


def _prefix(path: Path) -> str:
    return f"{__name__}.s{xxhash.xxh3_64_hexdigest(os.fsencode(path))}_"


def run_script(path: Path, stamp: str) -> Any:
    """The script as a module. It runs once for each `stamp` of its sources."""
    name = _prefix(path) + stamp
    if name not in sys.modules:
        module = sys.modules[name] = type(sys)(name)  # dataclasses look their module up
        module.__file__, module.__package__ = str(path), ""
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class _ScriptFinder:
    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith(f"{__name__}."):
            return None
        scripts = (path for folder in sys.path for path in Path(folder).glob("*.py"))
        found = next((path for path in scripts if name.startswith(_prefix(path))), None)
        return importlib.util.spec_from_file_location(name, found) if found else None


sys.meta_path.append(_ScriptFinder())
