"""How good an estimator is, across seeds and targets. docs/ope.md defines each metric."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from basicgym_cli.core.types import Json
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.records import Accuracy, EstimateRow, MetricRow, grouped

_TOP_K = (1, 2, 3, 5, 10)
Z_95 = 1.959964
Rows = Sequence[EstimateRow]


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


def _column(rows: Rows, name: str) -> Array:
    """NaN where it is undefined."""
    return np.array([getattr(row, name) for row in rows], float)


def _selection_on_one_dataset(rows: Rows) -> dict[str, float | None]:
    estimates, truths = _column(rows, "estimate"), _column(rows, "true_value")
    ks, behavior = [k for k in _TOP_K if k <= len(rows)], rows[0].behavior_value
    found = {"rank_correlation": rank_correlation(estimates, truths)}
    found |= {f"regret@{k}": regret(estimates, truths, k) for k in ks}
    if behavior is not None:
        found |= {f"sharpe_ratio@{k}": sharpe_ratio(estimates, truths, behavior, k) for k in ks[1:]}
    return found


def _selection(rows: Rows) -> dict[str, float | None]:
    datasets = grouped(rows, lambda row: (row.setting, row.dataset)).values()
    each = [_selection_on_one_dataset(own) for own in datasets if len(own) > 1]
    names = dict.fromkeys(["rank_correlation", *(name for one in each for name in one)])
    return {name: _mean(one.get(name) for one in each) for name in names}


def _sampling_error(values: Array, runs: Array) -> float:
    """The standard error of a mean, where the values of one run share their noise."""
    _, run = np.unique(runs, return_inverse=True)
    sums = np.bincount(run, values - values.sum() / max(len(values), 1))
    if len(sums) < 2:
        return math.nan
    return float(np.sqrt(sums @ sums * len(sums) / (len(sums) - 1)) / len(values))


def _covers(rows: Rows, truth_errors: Array) -> Array:
    """Each side of an interval is widened by the truth's own error, as independent errors add."""
    estimate, truth = _column(rows, "estimate"), _column(rows, "true_value")
    low, high = _column(rows, "ci_low"), _column(rows, "ci_high")
    centre = estimate.clip(low, high)
    reach = np.hypot(np.where(truth < centre, centre - low, high - centre), Z_95 * truth_errors)
    return abs(truth - centre) <= reach + 1e-12 * abs(truth)  # an exact estimate has no width


def accuracy(rows: Rows) -> Accuracy:
    """Of estimates that are defined and have a true value."""
    truths, truth_errors = _column(rows, "true_value"), np.nan_to_num(_column(rows, "true_stderr"))
    runs = np.array([str(row.swept.get("seed", row.dataset)) for row in rows])
    given = np.array([row.ci_low is not None and row.ci_high is not None for row in rows])
    sizes = [row.effective_sample_size for row in rows if row.effective_sample_size is not None]
    with np.errstate(all="ignore"):  # an error can be too large to square
        errors, covers = _column(rows, "estimate") - truths, _covers(rows, truth_errors)[given]
        squares, truth_error = errors * errors, truth_errors.mean()
        rmse = np.sqrt(squares.mean())
        # Every seed has the same truth, so more seeds do not average its error away.
        biases = grouped(range(len(rows)), lambda i: (rows[i].setting, rows[i].target)).values()
        shift = sum(abs((errors * truth_errors)[own].sum()) for own in biases) / len(rows)
        spread = np.hypot(_sampling_error(squares, runs) / 2, shift)
        figures = {
            "bias": errors.mean(),
            "bias_stderr": np.hypot(_sampling_error(errors, runs), truth_error),
            "rmse": rmse,
            "rmse_stderr": spread / rmse if rmse else spread,
            "net_rmse": np.sqrt(np.maximum(squares.mean() - (truth_errors**2).mean(), 0)),
            "relative_mse": np.square(errors / np.where(abs(truths) < 1e-14, 0, truths)).mean(),
            "coverage": covers.sum() / given.sum(),
            "coverage_stderr": _sampling_error(covers.astype(float), runs[given]),
            "true_stderr": truth_error,
        }
    return Accuracy(
        n=len(rows),
        intervals=int(given.sum()),
        effective_sample_size=min(sizes, default=None),
        **{name: float(x) if math.isfinite(x) else None for name, x in figures.items()},
    )


def scorable(rows: Rows) -> list[EstimateRow]:
    return [row for row in rows if row.estimate is not None and row.true_value is not None]


def comparable(rows: Rows) -> list[EstimateRow]:
    """The estimates of those targets that every estimator has a value for.

    A seed on which one estimator fails is a hard one, so the others keep it.
    """
    count = len({row.estimator for row in rows})
    cases = grouped(rows, lambda row: (row.setting, row.target)).values()
    return [row for own in cases if len({row.estimator for row in own}) == count for row in own]


def _cells(names: Sequence[str]) -> Callable[[EstimateRow], str]:
    return lambda row: json.dumps([row.as_json().get(name) for name in names], default=str)


def _labels(rows: Rows, by: Sequence[str]) -> Json:
    first = rows[0].as_json()
    swept = [name for name in rows[0].swept if name != "seed"]
    shared = [name for name in swept if len(grouped(rows, _cells([name]))) == 1]
    return {name: first.get(name) for name in [*by, "estimator", *shared]}


def metrics(estimates: Rows, by: Sequence[str] = ("setting",)) -> list[MetricRow]:
    """A row per estimator and per value of the columns `by`.

    Without `target` among them, the targets are pooled over what all estimators have in common.
    """
    table, is_pooled = [], "target" not in by
    for group in grouped(scorable(estimates), _cells(by)).values():
        usable = comparable(group) if is_pooled else group
        for rows in grouped(usable, lambda row: row.estimator).values():
            targets: list[Any] = list(dict.fromkeys(row.target for row in rows))
            selection = _selection(rows) if is_pooled else {}
            table.append(MetricRow(_labels(rows, by), targets, accuracy(rows), selection))
    return table
