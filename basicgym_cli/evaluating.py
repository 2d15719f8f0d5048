"""Estimates, their metrics and true values, as Python functions."""

from __future__ import annotations  # so that inspect.signature needs no optional library

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from basicgym_cli.api import Address, Dataset, Suite, datasets_of, executor_for, source_of
from basicgym_cli.core.types import ConfigLike, Overrides

if TYPE_CHECKING:
    import pandas as pd

    from basicgym_cli.dataset.models import TrueValue
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.ope.evaluation import Request


def request_for(
    estimators: Sequence[Any] | Mapping[str, Any] | None,
    targets: Mapping[str, Any] | Sequence[str] | None,
    config: ConfigLike | None,
    overrides: Overrides,
    executor: Executor,
    options: dict[str, Any],
) -> Request:
    from basicgym_cli.ope.evaluation import Request
    from basicgym_cli.ope.sources import Options

    source = source_of(config, overrides)
    return Request(estimators, Options(**options), targets, source, executor)


def evaluate(
    data: Address | Dataset | Sequence[Address | Dataset | Suite],
    estimators: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    targets: Mapping[str, Any] | Sequence[str] | None = None,
    config: ConfigLike | None = None,
    set: Overrides = (),
    pscore: str = "logged",
    allow_uncovered: bool = False,
    intervals: str = "supported",
    workers: int | None = None,
) -> pd.DataFrame:
    """Estimate the targets' values from the logs, and set the true values beside them.

    `data` is a dataset, a suite, the path of either, or a list of those.

    The DataFrame has a row per dataset, target and estimator. Its `attrs` hold `metrics`,
    `target_metrics` and `notes`.

    An estimator is one of our names, a reference such as "file.py:fn", or a function
    `fn(dataset, target_name)` that returns an estimate or `(estimate, low, high)`. Your own are
    scored beside ours, unless you name some of ours. A dict gives your own their names.

    `targets` lists some stored targets, or gives new policies or live models by name. Without it,
    the targets are those of `config`, or else the stored ones.

    `pscore="estimated"` fits the behaviour's probabilities in place of the logged ones.
    `allow_uncovered` also weighs a target that takes actions which the behaviour never takes.
    `intervals="all"` gives an interval even where the logs do not support one.
    """
    from basicgym_cli.ope.frames import estimates_frame

    options = {"pscore": pscore, "allow_uncovered": allow_uncovered, "intervals": intervals}
    request = request_for(estimators, targets, config, set, executor_for(workers), options)
    return estimates_frame(request.evaluate(request.cases(datasets_of(data))))


def metrics(estimates: pd.DataFrame, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """Bias, RMSE, coverage and more, from `evaluate`'s rows or any selection of them.

    There is a row per setting, estimator and value of the columns `by`. Naming a swept column
    pools the settings over the others. Unless `by` has "target", the targets are pooled.
    """
    from basicgym_cli.ope.frames import metrics_frame

    return metrics_frame(estimates, by)


def value(
    config: ConfigLike, policy: Any = None, *, set: Overrides = (), workers: int | None = None
) -> TrueValue:
    """A policy's true `value` in a config's env, with `stderr`, `quantiles` and any `score`.

    `policy` is written as in a config, or is a live d3rlpy or Stable-Baselines3 model, which acts
    greedily, or names one of the config's targets. The default is the config's behaviour.
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.workflows.value import policy_value

    return policy_value(
        ConfigSource(config, set, optional=("episodes",)), policy, executor_for(workers)
    )
