"""Estimates and metrics for datasets, by our estimators and the user's."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basicgym_cli.config.sweep import folder_names
from basicgym_cli.core.errors import UsageError, blaming, nearest
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.models import json_hash
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.estimation import Options, estimate
from basicgym_cli.ope.estimators import NAMES
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.metrics import metrics
from basicgym_cli.usercode.loader import Loader, name_of
from basicgym_cli.usercode.results import numbers

if TYPE_CHECKING:
    import pandas as pd

UserEstimator = Callable[[Any, str], float]
Estimators = Sequence[Any] | Mapping[str, Any] | None
_COLUMNS = ("dataset", "target", "estimator", "estimate", "ci_low", "ci_high", "true_value")


@dataclass
class Evaluation:
    estimates: list[Json] = field(default_factory=list)
    metrics: list[Json] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.estimates or {name: [] for name in _COLUMNS})
        frame.attrs = {"metrics": self.metrics, "notes": self.notes}
        return frame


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


def setting_names(datasets: Sequence[Reader]) -> list[str]:
    """Datasets that differ in their seed alone share a setting."""
    names: dict[str, str] = {}
    keys = [
        json_hash([d.manifest["config"] | {"seed": 0, "output": 0}, d.manifest["sources"]])
        + d.metadata.setting_hash
        for d in datasets
    ]
    is_one_setting = len(set(keys)) == 1
    for key, dataset in zip(keys, datasets, strict=True):
        if key not in names:
            swept = {name: value for name, value in dataset.swept.items() if name != "seed"}
            unswept = "all" if is_one_setting else dataset.location.name
            name = folder_names([swept])[0] if swept else unswept
            names[key] = f"{name}_{len(names)}" if name in names.values() else name
    return [names[key] for key in keys]


def _ask_user(name: str, function: UserEstimator, dataset: Reader, target: str) -> Estimate:
    blind = copy.copy(dataset)
    blind.manifest = copy.deepcopy(
        {key: value for key, value in dataset.manifest.items() if key != "true_values"}
    )
    blind.metadata = dataset.metadata.without_truth()
    who = f"the estimator {name}, on {dataset.location.name} and target {target},"
    with blaming(who):
        result = function(blind, target)
    return Estimate(float(numbers(who, result, ())))


def _evaluate_one(
    dataset: Reader, ours: list[str], theirs: dict[str, UserEstimator], notes: list[str]
) -> list[Json]:
    manifest, rows = dataset.manifest, []
    for target, found in estimate(dataset, manifest["config"]["targets"], Options(ours)).items():
        notes += found.notes
        own = {
            name: _ask_user(name, function, dataset, target) for name, function in theirs.items()
        }
        truth = manifest["true_values"][target]
        for name, result in (found.estimates | own).items():
            values = [
                result.value if math.isfinite(result.value) else None,
                result.low,
                result.high,
            ]
            if values[0] is None and name in own:
                notes.append(f"target {target}: {name} is left out where it is not finite")
            cells = [dataset.location.name, target, name, *values, truth["value"]]
            rows.append(
                dict(zip(_COLUMNS, cells, strict=True))
                | {
                    "true_stderr": truth["stderr"],
                }
                | {"effective_sample_size": found.effective_sample_size}
                | {"behavior_value": manifest["true_values"]["behavior"]["value"]}
            )
    return rows


def evaluate_all(datasets: Sequence[Reader], estimators: Estimators = None) -> Evaluation:
    ours, theirs = _choose(estimators)
    if not any(dataset.manifest["config"]["targets"] for dataset in datasets):
        raise UsageError(
            "there is nothing to evaluate: add `targets` to the config and generate again"
        )
    if not all(dataset.n_episodes for dataset in datasets):
        raise UsageError("the selection holds no episode")
    result = Evaluation()
    for dataset, setting in zip(datasets, setting_names(datasets), strict=True):
        notes = list(map(str, dataset.metadata.findings))
        rows = _evaluate_one(dataset, ours, theirs, notes)
        result.notes += [note if setting == "all" else f"{setting}, {note}" for note in notes]
        result.estimates += [row | {"setting": setting} | dataset.swept for row in rows]
    result.metrics, result.notes = metrics(result.estimates), list(dict.fromkeys(result.notes))
    return result
