"""Estimates and metrics for datasets, by our estimators and the user's."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basicgym_cli.config.sweep import folder_names
from basicgym_cli.core.contracts import Json
from basicgym_cli.core.errors import UsageError, blaming, nearest
from basicgym_cli.core.origin import Origin, name_of
from basicgym_cli.core.results import finite, numbers
from basicgym_cli.dataset.manifest import json_hash, trusted
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.estimators import NAMES, estimate, valid_names
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.metrics import metrics

if TYPE_CHECKING:
    import pandas as pd

UserEstimator = Callable[[Any, str], float]
_FEW_EPISODES = 30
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


def _choose(estimators: Sequence[Any] | None) -> tuple[list[str], dict[str, UserEstimator]]:
    ours, theirs = [], dict[str, UserEstimator]()
    is_single = isinstance(estimators, str) or callable(estimators)
    for given in [estimators] if is_single else estimators or ():
        if isinstance(given, str) and ":" not in given:
            if given.lower() not in NAMES:
                raise UsageError(
                    f"unknown estimator {given!r}. {nearest(given, NAMES)}, or file.py:fn"
                )
            ours.append(given.lower())
            continue
        function = Origin(Path.cwd()).load(given)
        if not callable(function):
            raise UsageError(f"the estimator {given} is not a function")
        name = name_of(function)
        while name in NAMES or name in theirs:
            name = f"my_{name}"
        theirs[name] = function
    return list(dict.fromkeys(ours or NAMES)), theirs


def setting_names(datasets: Sequence[Reader]) -> list[str]:
    """Datasets that differ in their seed alone share a setting."""
    names: dict[str, str] = {}
    keys = [json_hash({**d.manifest["config"], "seed": 0, "output": 0}) for d in datasets]
    for key, dataset in zip(keys, datasets, strict=True):
        if key not in names:
            swept = {name: value for name, value in dataset.swept.items() if name != "seed"}
            unswept = "all" if len(set(keys)) == 1 else dataset.place.name
            name = folder_names([swept])[0] if swept else unswept
            names[key] = f"{name}_{len(names)}" if name in names.values() else name
    return [names[key] for key in keys]


def _ask_user(name: str, function: UserEstimator, dataset: Reader, target: str) -> Estimate:
    blind = copy.copy(dataset)
    blind.manifest = copy.deepcopy(
        {key: value for key, value in dataset.manifest.items() if key != "true_values"}
    )
    who = f"the estimator {name}, on {dataset.place.name} and target {target},"
    with blaming(who):
        result = function(blind, target)
    return Estimate(float(finite(who, numbers(who, result, ()).reshape(1))[0]))


def _evaluate_one(
    dataset: Reader, ours: list[str], theirs: dict[str, UserEstimator], notes: list[str]
) -> list[Json]:
    manifest, wanted, rows = trusted(dataset.manifest, dataset.place), {}, []
    sizes = (
        manifest["summary"]["effective_sample_size"]
        if dataset.n_episodes == manifest["episodes"]
        else {}
    )
    for target in manifest["config"]["targets"]:
        wanted[target], why = valid_names(dataset, target, ours)
        notes += why
        is_thin = sizes.get(target, math.inf) < min(_FEW_EPISODES, dataset.n_episodes / 2)
        if is_thin and set(wanted[target]) - {"dm"}:
            notes.append(
                f"target {target}: the weights rest on fewer than "
                f"{_FEW_EPISODES} effective episodes, "
                "so weighted estimates and their intervals are unreliable"
            )
    found = estimate(dataset, wanted)
    for target, names in wanted.items():
        own = {
            name: _ask_user(name, function, dataset, target) for name, function in theirs.items()
        }
        truth = manifest["true_values"][target]
        for name, result in ({name: found[target, name] for name in names} | own).items():
            values = [x if math.isfinite(x) else None for x in (result.value, *result.interval())]
            if values[0] is None:
                notes.append(
                    f"target {target}: {name} is undefined where "
                    "the weights are all zero or overflow"
                )
            cells = [dataset.place.name, target, name, *values, truth["value"]]
            rows.append(
                dict(zip(_COLUMNS, cells, strict=True))
                | {"true_stderr": truth["stderr"], "effective_sample_size": sizes.get(target)}
                | {"behavior_value": manifest["true_values"]["behavior"]["value"]}
            )
    return rows


def evaluate_all(datasets: Sequence[Reader], estimators: Sequence[Any] | None = None) -> Evaluation:
    ours, theirs = _choose(estimators)
    if not any(dataset.manifest["config"]["targets"] for dataset in datasets):
        raise UsageError(
            "there is nothing to evaluate: add `targets` to the config and generate again"
        )
    if not all(dataset.n_episodes for dataset in datasets):
        raise UsageError("the selection holds no episode")
    result = Evaluation()
    for dataset, setting in zip(datasets, setting_names(datasets), strict=True):
        notes: list[str] = []
        rows = _evaluate_one(dataset, ours, theirs, notes)
        result.notes += [note if setting == "all" else f"{setting}, {note}" for note in notes]
        result.estimates += [row | {"setting": setting} | dataset.swept for row in rows]
    result.metrics, result.notes = metrics(result.estimates), list(dict.fromkeys(result.notes))
    return result
