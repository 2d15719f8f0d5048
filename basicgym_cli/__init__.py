"""Exact, reproducible datasets for offline reinforcement learning and off-policy evaluation."""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from basicgym_cli.core.errors import (
    BasicGymError,
    ConfigError,
    DatasetError,
    UsageError,
    UserCodeError,
)
from basicgym_cli.core.versions import VERSION as __version__

if TYPE_CHECKING:
    from basicgym_cli.api import Dataset, Suite, from_pandas, load, load_suite
    from basicgym_cli.dataset.episodes import Episode
    from basicgym_cli.envs.basic.bases import BaseRewardFunction, BaseStateTransitionFunction
    from basicgym_cli.envs.gymnasium_api import BasicEnv
    from basicgym_cli.envs.simple import ArrayEnv, SimpleEnv
    from basicgym_cli.evaluating import evaluate, metrics, value
    from basicgym_cli.functions import check, export, generate, init, lock, report, schema, verify
    from basicgym_cli.functions import inspect as inspect
    from basicgym_cli.functions import list as list

__all__ = [
    "ArrayEnv",
    "BaseRewardFunction",
    "BaseStateTransitionFunction",
    "BasicEnv",
    "BasicGymError",
    "ConfigError",
    "Dataset",
    "DatasetError",
    "Episode",
    "SimpleEnv",
    "Suite",
    "UsageError",
    "UserCodeError",
    "__version__",
    "check",
    "evaluate",
    "export",
    "from_pandas",
    "generate",
    "init",
    "load",
    "load_suite",
    "lock",
    "metrics",
    "report",
    "schema",
    "value",
    "verify",
]

# Loaded on first use, so that `--help` and `inspect` start without Numba.
_MODULES = {
    "ArrayEnv": "envs.simple",
    "BaseRewardFunction": "envs.basic.bases",
    "BaseStateTransitionFunction": "envs.basic.bases",
    "BasicEnv": "envs.gymnasium_api",
    "Episode": "dataset.episodes",
    "SimpleEnv": "envs.simple",
    **dict.fromkeys(("evaluate", "metrics", "value"), "evaluating"),
    **dict.fromkeys(
        (
            "check",
            "export",
            "generate",
            "init",
            "inspect",
            "list",
            "lock",
            "report",
            "schema",
            "verify",
        ),
        "functions",
    ),
}
_PUBLIC = [*__all__, "inspect", "list"]  # with `import *`, these two would hide Python's own


if not TYPE_CHECKING:  # where it would let every misspelt name pass

    def __getattr__(name: str) -> Any:
        if name not in _PUBLIC:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api')}"), name)

    def __dir__() -> list[str]:
        return _PUBLIC


def _is_the_command() -> bool:
    program = [os.path.basename(word) for word in sys.orig_argv[1:3]]
    return program[:1] in (["basicgym"], ["basicgym.exe"]) or program == ["-m", __name__]


# Gymnasium is slow to import, so the command does this itself, once it can answer Ctrl-C.
if not _is_the_command():
    importlib.import_module(f"{__name__}.envs.registry").register_with_gymnasium()
