"""`variants`: named datasets, each of which replaces some top-level keys."""

import re
from typing import Any

from basicgym_cli.config.paths import with_value
from basicgym_cli.core.errors import ConfigError, under

DESCRIPTION = "Datasets by name, each with the keys that it replaces. They cross with `sweep`."


def checked(variants: Any) -> dict[str, dict[str, Any]]:
    """Each variant's keys, by its name, which becomes a folder's."""
    if not isinstance(variants, dict):
        raise ConfigError("expected names, each with the keys that it replaces", "variants")
    seen = set()
    for name, keys in variants.items():
        if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.+-]{0,58}[A-Za-z0-9])?", str(name)):
            raise ConfigError(
                "a variant's name is letters and digits, with _ . + - between", "variants", name
            )
        if str(name).lower() in seen:
            raise ConfigError("two names differ in letter case alone", "variants", name)
        seen.add(str(name).lower())
        if not isinstance(keys, dict | None):
            raise ConfigError(
                "expected top-level keys, as in {behavior: uniform}", "variants", name
            )
    return {str(name): keys or {} for name, keys in variants.items()}


def applied(data: Any, name: str, keys: dict[str, Any]) -> Any:
    for key, value in keys.items():
        with under("variants", name, key):
            data = with_value(data, str(key), value)
    return data
