"""A sweep: one dataset per combination of values, each in a folder named after them."""

import itertools
import math
import re
from collections import Counter
from typing import Any

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError

DESCRIPTION = "Lists of values by dotted key; one dataset is written per combination."


def combinations(sweep: Any) -> list[dict[str, Any]]:
    if not isinstance(sweep, dict):
        raise ConfigError("expected dotted keys, each with a list of values", "sweep")
    for key, values in sweep.items():
        if (
            not isinstance(key, str)
            or key.split(".")[0] == "sweep"
            or key.count(".") > limits.CONFIG_DEPTH
        ):
            raise ConfigError("this is not a key that can be swept", "sweep", key)
        if not isinstance(values, list | tuple | range) or not values:
            raise ConfigError(
                f"expected a list of values, as in `{key}: [a, b]`; nested keys are written a.b",
                "sweep",
                key,
            )
    count = math.prod(map(len, sweep.values()))
    if count > limits.SWEEP_DATASETS:
        raise ConfigError(f"{count:,} datasets; the limit is {limits.SWEEP_DATASETS:,}", "sweep")
    for key, values in sweep.items():
        value, uses = Counter(map(repr, values)).most_common(1)[0]
        if uses > 1:
            raise ConfigError(f"lists {value:.60} twice", "sweep", key)
    return [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]


def _words(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return "-".join(map(_words, value.values() if isinstance(value, dict) else value))
    return str(value).replace("\\", "/").rpartition("/")[2]


def folder_names(swept: list[dict[str, Any]]) -> list[str]:
    """Such as seed-0_sigma-0.5. With `=`, Parquet readers would take them for partition columns."""
    tails = Counter(key.rpartition(".")[2] for key in swept[0])
    labels = {
        key: key if tails[key.rpartition(".")[2]] > 1 else key.rpartition(".")[2]
        for key in swept[0]
    }
    names = [
        "_".join(f"{labels[key]}-{_words(value)[:40]}" for key, value in one.items())
        for one in swept
    ]
    names = [
        re.sub(r"[^A-Za-z0-9_.+-]+", "-", name)[:120].strip("._-+") or "dataset" for name in names
    ]
    if len({name.lower() for name in names}) < len(names):
        return [f"{index:04d}_{name}" for index, name in enumerate(names)]
    return names
