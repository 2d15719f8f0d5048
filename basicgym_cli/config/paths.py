"""Dotted keys, as in `--set behavior.sigma=0.3` and in sweeps."""

from typing import Any

from basicgym_cli.core.errors import ConfigError

_INSTEAD_OF = {"episodes": "transitions", "transitions": "episodes"}


def _long_form(name: str, value: Any) -> Any:
    """`env: CartPole-v1` stands for a mapping, and may be given further keys."""
    if value is None:
        return {"type": "expert"} if name == "base" else {}
    if not isinstance(value, str):
        return value
    return {"id" if name == "env" else "class" if name.endswith("Function") else "type": value}


def with_value(data: Any, dotted: str, value: Any) -> Any:
    """A copy of `data` with one value replaced. What is not on the way to it is shared."""
    name, _, rest = dotted.partition(".")
    if isinstance(data, list) and name.isdecimal() and int(name) < len(data):
        item = with_value(data[int(name)], rest, value) if rest else value
        return [*data[: int(name)], item, *data[int(name) + 1 :]]
    if not isinstance(data, dict) or not name:
        raise ConfigError(f"there is no key {name!r} to set in this {type(data).__name__}")
    if name in _INSTEAD_OF and "env" in data:  # at the top level
        data = {key: item for key, item in data.items() if key != _INSTEAD_OF[name]}
    return {
        **data,
        name: with_value(_long_form(name, data.get(name)), rest, value) if rest else value,
    }
