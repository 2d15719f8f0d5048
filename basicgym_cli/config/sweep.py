"""A sweep: one dataset per combination of values, each in a folder named after them."""

import itertools
import math
import re
from collections import Counter
from typing import Any

from basicgym_cli.config.public import HIDDEN
from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError

DESCRIPTION = (
    "Lists of values, or ranges such as 0..19, by dotted key; "
    "one dataset is written per combination."
)
RANGE = r"^\s*(-?\d{1,19})\s*\.\.\s*(-?\d{1,19})\s*$"


def _with_ranges(values: Any, key: str) -> Any:
    """`0..19`, alone or in a list, stands for those whole numbers, with both ends."""
    if not isinstance(values, str | list):
        return values
    spelt_out: list[Any] = []
    for value in [values] if isinstance(values, str) else values:
        ends = re.match(RANGE, value) if isinstance(value, str) else None
        if not ends and value is values:
            return values
        if ends and int(ends[1]) > int(ends[2]):
            raise ConfigError(f"{value} is empty; write the lower end first", "sweep", key)
        numbers = range(int(ends[1]), int(ends[2]) + 1) if ends else [value]
        spelt_out += numbers[: limits.SWEEP_DATASETS + 1]
        if len(spelt_out) > limits.SWEEP_DATASETS:
            raise ConfigError(f"more datasets than the limit of {limits.SWEEP_DATASETS:,}", "sweep")
    return spelt_out


def combinations(sweep: Any, variants: int = 1) -> list[dict[str, Any]]:
    """The swept values of each dataset, by dotted key."""
    if not isinstance(sweep, dict):
        raise ConfigError("expected dotted keys, each with a list of values", "sweep")
    sweep = {key: _with_ranges(values, key) for key, values in sweep.items()}
    for key, values in sweep.items():
        if (
            not isinstance(key, str)
            or key.split(".")[0] == "sweep"
            or key.count(".") > limits.CONFIG_DEPTH
        ):
            raise ConfigError("this is not a key that can be swept", "sweep", key)
        if not isinstance(values, list | tuple | range) or not values:
            raise ConfigError(
                f"expected a list of values, as in `{key}: [a, b]`, or a range such as 0..19; "
                "nested keys are written a.b",
                "sweep",
                key,
            )
    count = variants * math.prod(map(len, sweep.values()))
    if count > limits.SWEEP_DATASETS:
        raise ConfigError(f"{count:,} datasets; the limit is {limits.SWEEP_DATASETS:,}", "sweep")
    for key, values in sweep.items():
        places: dict[str, int] = {}
        for place, value in enumerate(values, 1):
            if (first := places.setdefault(repr(value), place)) != place:
                raise ConfigError(f"lists one value twice: at {first} and {place}", "sweep", key)
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def told_apart(swept: list[dict[str, Any]], public: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The public swept values, numbered where hiding has made different ones look the same."""
    labelled = [dict(one) for one in public]
    for key in swept[0]:
        shown = {repr(raw[key]): one[key] for raw, one in zip(swept, public, strict=True)}
        if len(set(map(repr, shown.values()))) < len(shown) or HIDDEN in shown.values():
            numbers = {raw: number for number, raw in enumerate(shown)}
            for raw, one in zip(swept, labelled, strict=True):
                one[key] = f"<hidden {numbers[repr(raw[key])]}>"
    return labelled


def _words(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return "-".join(map(_words, value.values() if isinstance(value, dict) else value))
    value = re.sub(r"^<hidden (\d+)>$|^\$\{env:(\w+)\}$", r"\1\2", str(value))
    return value.replace("\\", "/").rpartition("/")[2]


def folder_names(swept: list[dict[str, Any]]) -> list[str]:
    """Such as seed-0_sigma-0.5. With `=`, Parquet readers would take them for partition columns."""
    tails = Counter(key.rpartition(".")[2] for key in swept[0])
    labels = {
        key: key if tails[key.rpartition(".")[2]] > 1 else key.rpartition(".")[2]
        for key in swept[0]
    }
    names = [
        "_".join(
            f"{labels[key]}-{_words(value)[:40]}".removeprefix("variant-")
            for key, value in one.items()
        )
        for one in swept
    ]
    names = [
        re.sub(r"[^A-Za-z0-9_.+-]+", "-", name)[:120].strip("._-+") or "dataset" for name in names
    ]
    if len({name.lower() for name in names}) < len(names):
        return [f"{index:04d}_{name}" for index, name in enumerate(names)]
    return names
