"""Estimates and metrics for datasets, by our estimators and the user's."""

from __future__ import annotations  # so that inspect.signature needs no optional library

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from basicgym_cli.config.sweep import folder_names
from basicgym_cli.core.errors import UsageError, UserCodeError, blaming, nearest, refuse_unknown
from basicgym_cli.core.progress import Progress
from basicgym_cli.core.types import Json
from basicgym_cli.core.wording import for_caller
from basicgym_cli.dataset.models import json_hash
from basicgym_cli.dataset.reader import Reader, refuse_empty
from basicgym_cli.execution.executor import Executor
from basicgym_cli.ope.estimation import estimate
from basicgym_cli.ope.estimators import NAMES
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.metrics import comparable, metrics, scorable
from basicgym_cli.ope.records import EstimateRow, MetricRow, grouped
from basicgym_cli.ope.sources import Options
from basicgym_cli.ope.user_view import user_view
from basicgym_cli.usercode.loader import Loader, name_of
from basicgym_cli.usercode.results import numbers

if TYPE_CHECKING:
    from basicgym_cli.config.source import ConfigSource

UserEstimator = Callable[[Any, str], Any]
Estimators = Sequence[Any] | Mapping[str, Any] | None


class Case(NamedTuple):
    """A dataset, and those of its targets that are to be valued."""

    dataset: Reader
    targets: Sequence[str]


@dataclass
class Evaluation:
    """`metrics` has a row per setting and estimator, and `target_metrics` also per target."""

    estimates: list[EstimateRow] = field(default_factory=list)
    metrics: list[MetricRow] = field(default_factory=list)
    target_metrics: list[MetricRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> Json:
        return {
            "estimates": [row.as_json() for row in self.estimates],
            "metrics": [row.as_json() for row in self.metrics],
            "target_metrics": [row.as_json() for row in self.target_metrics],
            "notes": self.notes,
        }


def _labelled(estimators: Any) -> Iterable[tuple[str | None, Any]]:
    return (
        estimators.items() if isinstance(estimators, Mapping) else ((None, e) for e in estimators)
    )


def _choose(estimators: Estimators) -> tuple[list[str], dict[str, UserEstimator]]:
    ours, theirs = [], dict[str, UserEstimator]()
    is_single = isinstance(estimators, str) or callable(estimators)
    for label, given in _labelled([estimators] if is_single else estimators or ()):
        if isinstance(given, str) and ":" not in given:
            if given.lower() not in NAMES:
                raise UsageError(
                    f"unknown estimator {given!r}. {nearest(given, NAMES)}, or file.py:fn"
                )
            ours.append(given.lower())
            continue
        function = Loader(Path.cwd()).load(given)
        if not callable(function):
            raise UsageError(f"the estimator {given} is not a function")
        name = label or name_of(function)
        while name in NAMES or name in theirs:
            name = f"my_{name}"
        theirs[name] = function
    return list(dict.fromkeys(ours or NAMES)), theirs


def _setting_key(dataset: Reader) -> str:
    metadata = dataset.metadata
    config = metadata.config | {"seed": 0, "output": 0}
    share = dataset.n_episodes / metadata.episodes  # a smaller selection is another experiment
    return json_hash(
        [config, metadata.sources, metadata.setting_hash, share, dataset.swept | {"seed": 0}]
    )


def _numbered(names: Iterable[str]) -> list[str]:
    """With a number after each repeat."""
    uses, result = Counter[str](), []
    for name in names:
        result.append(f"{name}_{uses[name]}" if uses[name] else name)
        uses[name] += 1
    return result


def setting_names(datasets: Sequence[Reader]) -> list[str]:
    """Datasets that differ in their seed alone share a setting."""
    settings, names = grouped(datasets, _setting_key), []
    for first, *_ in settings.values():
        swept = {name: value for name, value in first.swept.items() if name != "seed"}
        unswept = "all" if len(settings) == 1 else first.location.name
        names.append(folder_names([swept])[0] if swept else unswept)
    by_key = dict(zip(settings, _numbered(names), strict=True))
    return [by_key[_setting_key(dataset)] for dataset in datasets]


def _ask_user(name: str, function: UserEstimator, view: Reader, target: str) -> Estimate:
    who = f"the estimator {name}, on {view.location.name} and target {target},"
    with blaming(who):
        result = function(view, target)
    is_triple = isinstance(result, tuple | list) or getattr(result, "shape", ()) == (3,)
    if not (is_triple and len(result) == 3):
        return Estimate(float(numbers(who, result, ())))
    value, low, high = (math.nan if x is None else float(numbers(who, x, ())) for x in result)
    if low > high:
        raise UserCodeError(f"{who} returned {value, low, high}, not (estimate, low, high)")
    if not math.isfinite(value + low + high):
        return Estimate(value, why_no_interval="the estimator withheld it")
    return Estimate(value, low, high)


def _evaluate_one(
    case: Case, options: Options, theirs: dict[str, UserEstimator], notes: list[str]
) -> list[EstimateRow]:
    dataset, rows = case.dataset, []
    truths = dataset.metadata.true_values
    view = user_view(dataset, options) if theirs else dataset
    notes += map(str, dataset.metadata.findings)
    for target, found in estimate(dataset, case.targets, options).items():
        notes += found.notes
        own = {name: _ask_user(name, one, view, target) for name, one in theirs.items()}
        truth, behavior = truths.get(target), truths.get("behavior")
        for name, result in (found.estimates | own).items():
            is_defined = math.isfinite(result.value)
            if name in own and not is_defined:
                notes.append(f"target {target}: {name} is left out where it is not finite")
            rows.append(
                EstimateRow(
                    dataset=dataset.location.name,
                    target=target,
                    estimator=name,
                    estimate=result.value if is_defined else None,
                    ci_low=result.low,
                    ci_high=result.high,
                    true_value=truth.value if truth else None,
                    true_stderr=truth.stderr if truth else None,
                    effective_sample_size=found.effective_sample_size,
                    behavior_value=behavior.value if behavior else None,
                    why_no_interval=result.why_no_interval,
                    swept=dataset.swept,
                )
            )
    return rows


def _left_out_of_pool(rows: Sequence[EstimateRow]) -> list[str]:
    """A note, if the pooled metrics of one setting cannot use all of its estimates."""
    usable = scorable(rows)
    dropped = Counter(row.target for row in usable) - Counter(r.target for r in comparable(usable))
    if len({row.target for row in usable}) < 2 or not dropped:
        return []
    return [f"the pooled metrics leave out {', '.join(dropped)}, which some estimator cannot value"]


def _evaluate_all(
    cases: Sequence[Case], options: Options, theirs: dict[str, UserEstimator], progress: Progress
) -> Evaluation:
    if not any(case.targets for case in cases):
        raise UsageError(
            "there is nothing to evaluate: give `targets` in the config, and generate again or "
            "pass it with --config. Python also takes targets={name: policy}"
        )
    datasets = [case.dataset for case in cases]
    estimates, notes = list[EstimateRow](), dict[str, list[str]]()
    names = _numbered(dataset.location.name for dataset in datasets)
    with progress.stage(sum(dataset.most_rows for dataset in datasets)) as advance:
        for case, name, setting in zip(cases, names, setting_names(datasets), strict=True):
            rows = _evaluate_one(case, options, theirs, notes.setdefault(setting, []))
            estimates += [replace(row, dataset=name, setting=setting) for row in rows]
            advance(case.dataset.most_rows)
    for setting, rows in grouped(estimates, lambda row: row.setting).items():
        notes[setting] += _left_out_of_pool(rows)
    labelled = (
        for_caller(note if setting == "all" else f"{setting}, {note}")
        for setting, own in notes.items()
        for note in own
    )
    by_target = metrics(estimates, ("setting", "target"))
    return Evaluation(estimates, metrics(estimates), by_target, list(dict.fromkeys(labelled)))


class Request:
    """All that `evaluate` and `report` are told, but for the data. See `bg.evaluate`."""

    def __init__(
        self,
        estimators: Estimators = None,
        options: Options | None = None,
        targets: Mapping[str, Any] | Sequence[str] | None = None,
        source: ConfigSource | None = None,
        executor: Executor | None = None,
    ) -> None:
        ours, self._theirs = _choose(estimators)
        self._options = replace(options or Options(), estimators=ours)
        self._source, self._executor = source, executor or Executor()
        self._late = targets if isinstance(targets, Mapping) else None
        self._names = None if self._late is not None else _listed(targets)

    def cases(self, datasets: Sequence[Reader]) -> list[Case]:
        """Each dataset with its targets. New ones are scored and given their true values here."""
        refuse_empty(*datasets)
        if self._late is None and self._source is None:
            cases = [Case(dataset, dataset.metadata.targets) for dataset in datasets]
        else:
            from basicgym_cli.workflows.late_targets import with_targets

            views = with_targets(datasets, self._late, self._source, self._executor)
            cases = [Case(*view) for view in views]
        if self._names is None:
            return cases
        known = dict.fromkeys(name for case in cases for name in case.dataset.metadata.targets)
        refuse_unknown("target", self._names, known)
        return [
            Case(dataset, [name for name in self._names if name in dataset.metadata.targets])
            for dataset, _ in cases
        ]

    def evaluate(self, cases: Sequence[Case]) -> Evaluation:
        return _evaluate_all(cases, self._options, self._theirs, self._executor.progress)


def _listed(targets: Any) -> list[str] | None:
    names = [targets] if isinstance(targets, str) else targets
    if names is None:
        return None
    if not (isinstance(names, Iterable) and all(isinstance(name, str) for name in names)):
        raise UsageError('give each new target a name, as in targets={"cql": model}')
    return list(dict.fromkeys(names))
