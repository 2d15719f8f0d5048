"""Summaries of episodes that add up across files: returns, lengths, ends and importance weights."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from basicgym_cli.core.types import Json, Rows
from basicgym_cli.numerics.arrays import Array


def moments(values: Array) -> Json:
    mean = float(values.sum()) / len(values)
    squares = float(np.square(values - mean).sum())
    return {
        "n": len(values),
        "mean": mean,
        "squares": squares,
        "min": values.min().item(),
        "max": values.max().item(),
    }


def pooled(parts: Sequence[Json]) -> Json:
    n = sum(part["n"] for part in parts)
    mean = math.fsum(part["n"] * part["mean"] for part in parts) / n
    squares = math.fsum(
        p["squares"] + p["n"] * (p["mean"] - mean) * (p["mean"] - mean) for p in parts
    )
    low, high = min(part["min"] for part in parts), max(part["max"] for part in parts)
    return {"n": n, "mean": mean, "squares": squares, "min": low, "max": high}


def deviation(part: Json) -> float:
    return math.sqrt(part["squares"] / max(part["n"] - 1, 1))


def _log_sum(logs: Array | Iterable[float | None]) -> float | None:
    """log(sum(exp(logs))), with None for log 0, which JSON lacks."""
    values = logs if isinstance(logs, np.ndarray) else np.array([x for x in logs if x is not None])
    top = values.max(initial=-np.inf)
    return None if top == -np.inf else float(top + np.log(np.exp(values - top).sum()))


def tally(rows: Rows, lengths: Array, weighed: Sequence[str]) -> Json:
    stops = lengths.cumsum()
    starts, weights = stops - lengths, {}
    behavior = np.log(rows["pscore"]) if weighed else 0.0
    for name in weighed:
        with np.errstate(divide="ignore"):
            logs = np.add.reduceat(np.log(rows[f"pscore_{name}"]) - behavior, starts)
        weights[name] = [_log_sum(logs), _log_sum(2 * logs)]
    return {
        "return": moments(np.add.reduceat(rows["reward"], starts)),
        "length": moments(lengths),
        "terminated": int(np.count_nonzero(rows["terminated"])),
        "weights": weights,
    }


def merged(tallies: Sequence[Json]) -> Json:
    return {
        "return": pooled([one["return"] for one in tallies]),
        "length": pooled([one["length"] for one in tallies]),
        "terminated": sum(one["terminated"] for one in tallies),
        "weights": {
            name: [_log_sum(one["weights"][name][power] for one in tallies) for power in (0, 1)]
            for name in tallies[0]["weights"]
        },
    }


def _rounded_exp(logarithm: float) -> float:
    return float(f"{math.exp(min(logarithm, 700)):.10g}")


def summary(total: Json) -> Json:
    """The manifest's form of a tally. An episode with both flags counts as terminated."""

    def spread(part: Json) -> Json:
        return {
            "mean": part["mean"],
            "std": deviation(part),
            "min": part["min"],
            "max": part["max"],
        }

    return {
        "return": spread(total["return"]),
        "length": spread(total["length"]),
        "ends": {
            "terminated": total["terminated"],
            "truncated": total["length"]["n"] - total["terminated"],
        },
        "mean_weight": {
            name: 0.0 if first is None else _rounded_exp(first - math.log(total["length"]["n"]))
            for name, (first, _) in total["weights"].items()
        },
        "effective_sample_size": {
            name: 0.0 if first is None else _rounded_exp(2 * first - second)
            for name, (first, second) in total["weights"].items()
        },
    }
