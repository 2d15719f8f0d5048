"""The rows of an evaluation. docs/ope.md defines each column."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any

from basicgym_cli.core.types import Json


def grouped[T, K: Hashable](rows: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


@dataclass(frozen=True)
class EstimateRow:
    """One estimator's result for one target on one dataset. None stands for undefined."""

    dataset: str
    target: str
    estimator: str
    estimate: float | None
    ci_low: float | None = None
    ci_high: float | None = None
    true_value: float | None = None
    true_stderr: float | None = None
    effective_sample_size: float | None = None
    behavior_value: float | None = None
    why_no_interval: str | None = None
    setting: str = "all"
    swept: Json = field(default_factory=dict)  # each is a column of its own

    def as_json(self) -> Json:
        return {name: getattr(self, name) for name in ESTIMATE_COLUMNS} | self.swept

    @classmethod
    def parse(cls, record: Json) -> EstimateRow:
        """The inverse of `as_json`, also after a trip through pandas or a CSV file."""
        cells = {name: _known(value) for name, value in record.items()}
        own = {name: cells.pop(name) for name in ESTIMATE_COLUMNS if name in cells}
        return cls(**own, swept=cells)


ESTIMATE_COLUMNS = tuple(one.name for one in fields(EstimateRow) if one.name != "swept")


@dataclass(frozen=True)
class Accuracy:
    """Of some estimates. The standard errors are None unless there are several datasets."""

    n: int
    bias: float | None
    bias_stderr: float | None
    rmse: float | None
    rmse_stderr: float | None
    net_rmse: float | None
    relative_mse: float | None
    coverage: float | None
    coverage_stderr: float | None
    intervals: int
    true_stderr: float | None
    effective_sample_size: float | None


@dataclass(frozen=True)
class MetricRow:
    """`labels` are the columns that all of its estimates share, such as setting and estimator."""

    labels: Json
    targets: list[str]
    accuracy: Accuracy
    selection: dict[str, float | None]  # rank_correlation, regret@k and sharpe_ratio@k

    def as_json(self) -> Json:
        pooled = {} if "target" in self.labels else {"scored_targets": self.targets}
        return self.labels | vars(self.accuracy) | self.selection | pooled
