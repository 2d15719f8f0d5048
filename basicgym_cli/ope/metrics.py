"""How good an estimator is, across seeds and targets. docs/ope.md defines each metric."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from basicgym_cli.core.types import Json
from basicgym_cli.numerics.arrays import Array

_TOP_K = (1, 2, 3, 5, 10)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    mean = sum(known) / len(known) if known else math.nan
    return mean if math.isfinite(mean) else None


def _ranks(values: Array) -> Array:
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2


def rank_correlation(estimates: Array, truths: Array) -> float | None:
    """Spearman's, with ties at their mean rank. None if either side is all ties."""
    x, y = _ranks(estimates), _ranks(truths)
    return float(np.corrcoef(x, y)[0, 1]) if np.ptp(x) and np.ptp(y) else None


def _top(estimates: Array, truths: Array, k: int) -> Array:
    return truths[np.argsort(-estimates, kind="stable")[:k]]


def regret(estimates: Array, truths: Array, k: int) -> float:
    return float(truths.max() - _top(estimates, truths, k).max())


def sharpe_ratio(estimates: Array, truths: Array, behavior_value: float, k: int) -> float | None:
    top = _top(estimates, truths, k)
    return float(max(0.0, top.max() - behavior_value) / top.std(ddof=1)) if np.ptp(top) else None


def _selection(rows: Sequence[Json]) -> Json:
    """On one dataset."""
    if len(rows) < 2:
        return {}
    estimates, truths = (np.array([row[key] for row in rows]) for key in ("estimate", "true_value"))
    ks = [k for k in _TOP_K if k <= len(rows)]
    return {
        "rank_correlation": rank_correlation(estimates, truths),
        **{f"regret@{k}": regret(estimates, truths, k) for k in ks},
        **{
            f"sharpe_ratio@{k}": sharpe_ratio(estimates, truths, rows[0]["behavior_value"], k)
            for k in ks[1:]
        },
    }


def grouped(rows: Iterable[Json], *keys: str) -> dict[tuple[Any, ...], list[Json]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def accuracy(rows: Sequence[Json]) -> Json:
    errors = [row["estimate"] - row["true_value"] for row in rows]
    mse = _mean(error * error for error in errors)
    truths = [row["true_value"] for row in rows]
    relative = (
        [(e / truth) * (e / truth) for e, truth in zip(errors, truths, strict=True)]
        if all(truths)
        else []
    )
    return {
        "n": len(rows),
        "bias": _mean(errors),
        "rmse": None if mse is None else math.sqrt(mse),
        "relative_mse": _mean(relative),
        "coverage": _mean(_covers(row) for row in rows if row["ci_low"] is not None),
    }


def _covers(row: Json) -> bool:
    slack = 1e-12 * abs(row["true_value"])  # an exact estimate has an interval of no width
    return bool(row["ci_low"] - slack <= row["true_value"] <= row["ci_high"] + slack)


def metrics(estimates: Sequence[Json]) -> list[Json]:
    """A row per setting and estimator."""
    table = []
    usable = [row for row in estimates if row["estimate"] is not None]
    for (setting, estimator), rows in grouped(usable, "setting", "estimator").items():
        selections = [_selection(own) for own in grouped(rows, "dataset").values()]
        names = dict.fromkeys(["rank_correlation", *(name for one in selections for name in one)])
        sizes = (row["effective_sample_size"] for row in rows)
        table.append(
            {"setting": setting, "estimator": estimator}
            | accuracy(rows)
            | {name: _mean(one.get(name) for one in selections) for name in names}
            | {"true_stderr": _mean(row["true_stderr"] for row in rows)}
            | {"effective_sample_size": min((n for n in sizes if n is not None), default=None)}
        )
    return table
