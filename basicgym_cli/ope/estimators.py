"""The seven estimators on one dataset, in one pass over its files."""

from collections.abc import Sequence

import numpy as np

from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope import weighted
from basicgym_cli.ope.episodes import Episodes, chunks
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.q_regression import RegressionModel
from basicgym_cli.ope.q_table import TableModel
from basicgym_cli.ope.q_values import Direct
from basicgym_cli.ope.weighted import Plain, SelfNormalised

NAMES = ("tis", "pdis", "sntis", "snpdis", "dm", "dr", "sndr")
_NEED_MODEL = {"dm", "dr", "sndr"}


def q_model(episodes: Episodes) -> TableModel | RegressionModel:
    return (TableModel if episodes.dataset.manifest["tabular"] else RegressionModel)(episodes)


def why_no_weights(dataset: Reader, target: str) -> str | None:
    coverage = dataset.manifest["coverage"][target]
    if not coverage["covered"]:
        return f"the behaviour does not cover it: {coverage['reason']}"
    if f"pscore_{target}" not in dataset.fields:
        return "it is deterministic with continuous actions, so it has no density to weigh by"
    return None


def valid_names(dataset: Reader, target: str, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those of `names` that can value this target, and a line on why the others cannot."""
    notes, valid = [], list(names)
    rules = [
        (set(NAMES) - {"dm"}, why_no_weights(dataset, target)),
        (_NEED_MODEL, "cross-fitting needs two episodes" if dataset.n_episodes < 2 else None),
    ]
    for affected, reason in rules:
        if reason and (withheld := [name for name in valid if name in affected]):
            notes.append(f"target {target}: no {', '.join(withheld)}, because {reason}")
            valid = [name for name in valid if name not in affected]
    return valid, notes


def estimate(dataset: Reader, wanted: dict[str, list[str]]) -> dict[tuple[str, str], Estimate]:
    """By (target, estimator). `wanted` gives each target's estimators."""
    longest = dataset.manifest["summary"]["length"]["max"]
    directs = {target: Direct() for target, names in wanted.items() if "dm" in names}
    sums = {
        (target, name): (SelfNormalised if name.startswith("sn") else Plain)(
            dataset.n_episodes, 1 if name.endswith("tis") else longest
        )
        for target, names in wanted.items()
        for name in names
        if name != "dm"
    }
    needs_model = any(_NEED_MODEL & set(names) for names in wanted.values())
    with np.errstate(all="ignore"):  # overflowing weights give an estimate that is not finite
        for episodes in chunks(dataset) if directs or sums else ():
            model = q_model(episodes) if needs_model else None
            for target, names in wanted.items():
                forms = {name.removeprefix("sn") for name in names} - {"dm"}
                logs = episodes.log_weights(target) if forms else np.empty(0)
                terms = {}
                if "tis" in forms:
                    terms["tis"] = weighted.whole_episodes(episodes, logs)
                if "pdis" in forms:
                    terms["pdis"] = weighted.per_decision(episodes, logs)
                if model and _NEED_MODEL & set(names):
                    values = model.values(target)
                    if "dr" in forms:
                        terms["dr"] = weighted.doubly_robust(episodes, logs, values.q, values.v)
                    if target in directs:
                        directs[target].add(values.start_values)
                for name in set(names) - {"dm"}:
                    sums[target, name].add(terms[name.removeprefix("sn")])
        return {
            (target, name): (directs[target] if name == "dm" else sums[target, name]).estimate()
            for target, names in wanted.items()
            for name in names
        }
