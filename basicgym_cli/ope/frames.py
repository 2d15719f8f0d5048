"""Estimates and metrics as DataFrames."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.ope.evaluation import Evaluation
from basicgym_cli.ope.metrics import metrics
from basicgym_cli.ope.records import ESTIMATE_COLUMNS, EstimateRow

_NUMBERS = ESTIMATE_COLUMNS[3:10]
_NEEDED = ("dataset", "target", "estimator", "estimate", "true_value")


def estimates_frame(evaluation: Evaluation) -> pd.DataFrame:
    """A row per estimate, with the rest of the evaluation in its `attrs`."""
    document = evaluation.as_json()
    frame = pd.DataFrame(document.pop("estimates") or {name: [] for name in ESTIMATE_COLUMNS})
    frame = frame.astype(dict.fromkeys(_NUMBERS, float))
    frame.attrs = {**document}
    return frame


def _cell(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(value)
    # A spreadsheet would run it as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


def estimates_csv(evaluation: Evaluation) -> str:
    return estimates_frame(evaluation).map(_cell).to_csv(index=False, lineterminator="\n")


def metrics_frame(estimates: pd.DataFrame, by: str | Sequence[str]) -> pd.DataFrame:
    """As `bg.metrics`."""
    if not isinstance(estimates, pd.DataFrame):
        raise UsageError("metrics takes the DataFrame that evaluate gives")
    names = [name for name in ([by] if isinstance(by, str) else by) if name != "estimator"]
    for name in (*_NEEDED, *names):
        if name not in estimates:
            raise UsageError(
                f"the estimates have no column {name!r}. {nearest(name, map(str, estimates))}"
            )
    if len(estimates) and estimates["true_value"].isna().all():
        raise UsageError("these estimates have no true values to be scored against")
    splits_settings = any(name not in ESTIMATE_COLUMNS and name != "seed" for name in names)
    keys = names if splits_settings else list(dict.fromkeys(["setting", *names]))
    rows = [EstimateRow.parse(record) for record in estimates.to_dict("records")]
    table = metrics(rows, keys)
    frame = pd.DataFrame([row.as_json() for row in table])
    figures = {name for row in table for name in (*vars(row.accuracy), *row.selection)}
    return frame.astype(dict.fromkeys(figures - {"n", "intervals"}, float))
