"""Estimates and metrics as rows of text, for the terminal and for the page."""

from collections.abc import Sequence
from typing import Any

from basicgym_cli.core.types import Json
from basicgym_cli.dataset.tables import Table, number
from basicgym_cli.ope.evaluation import Evaluation
from basicgym_cli.ope.records import EstimateRow, MetricRow, grouped

Titled = tuple[str, Table]

_ESTIMATES = ("target", "estimator", "estimate", "ci_low", "ci_high", "true_value", "error")
_BY_TARGET = ("target", "estimator", "n", "bias", "rmse", "relative_mse", "coverage", "intervals")
_CONTEXT = ("true_stderr", "effective_sample_size")
# Biases of opposite signs would cancel over targets. The JSON has them, and every k.
_POOLED = ("estimator", "n", "rmse", "relative_mse", "coverage", "intervals", "rank_correlation")
_SHORT = {
    "true_stderr": "truth_se",
    "effective_sample_size": "least_ess",
    "rank_correlation": "rank_corr",
}


def _cell(row: Json, column: str) -> str:
    value: Any = row.get(column)
    if isinstance(value, str):
        return value
    stderr = row.get(f"{column}_stderr") if column in ("bias", "rmse") else None
    return (
        number(value) if stderr is None else f"{number(value)} ({number(float(f'{stderr:.2g}'))})"
    )


def _table(rows: Sequence[Json], columns: Sequence[str]) -> Table:
    used = [column for column in columns if any(row.get(column) is not None for row in rows)]
    header = [_SHORT.get(column, column) for column in used]
    return [header, *([_cell(row, column) for column in used] for row in rows)]


def estimates_table(estimates: Sequence[EstimateRow]) -> Titled:
    rows = [row.as_json() for row in estimates]
    for row in rows:
        if row["estimate"] is not None and row["true_value"] is not None:
            row["error"] = row["estimate"] - row["true_value"]
    is_one_dataset = len({row.dataset for row in estimates}) == 1
    columns = _ESTIMATES if is_one_dataset else ("dataset", *_ESTIMATES)
    return "Estimates, with 95% intervals", _table(rows, columns)


def _pooled_table(title: str, metrics: Sequence[MetricRow]) -> Titled:
    sharpe = "sharpe_ratio@3" if "sharpe_ratio@3" in metrics[0].selection else "sharpe_ratio@2"
    table = _table([row.as_json() for row in metrics], (*_POOLED, "regret@1", sharpe))
    return f"{title}, pooled over {', '.join(metrics[0].targets)}", table


def evaluation_tables(evaluation: Evaluation) -> list[Titled]:
    """One dataset's estimates, or each setting's metrics by target; then the pooled ones."""
    is_one_dataset = len({row.dataset for row in evaluation.estimates}) == 1
    shows_estimates = is_one_dataset or not evaluation.target_metrics
    tables = [estimates_table(evaluation.estimates)] if shows_estimates else []
    pooled = grouped(evaluation.metrics, lambda row: row.labels["setting"])
    by_setting = grouped(evaluation.target_metrics, lambda row: row.labels["setting"])
    for setting, metrics in by_setting.items():
        title = "Metrics" if setting == "all" else f"Metrics for {setting}"
        if not shows_estimates:
            table = _table([row.as_json() for row in metrics], (*_BY_TARGET, *_CONTEXT))
            tables.append((f"{title}, with standard errors in brackets", table))
        if setting in pooled and len(pooled[setting][0].targets) > 1:
            tables.append(_pooled_table(title, pooled[setting]))
    return tables
