"""Our estimators on one dataset: the models are fitted, then the files are streamed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.episodes import chunks
from basicgym_cli.ope.estimators import ESTIMATORS, NAMES
from basicgym_cli.ope.estimators.contract import Needs, Steps
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.models.choice import fit

_FEW_EPISODES = 30


@dataclass(frozen=True)
class Options:
    """`estimators` are names from the table. The rest are `evaluate`'s options."""

    estimators: Sequence[str] = NAMES
    pscore: str = "logged"
    allow_uncovered: bool = False
    intervals: str = "supported"


@dataclass
class Findings:
    """What the logs say of one target. An estimator that is withheld has a note instead."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    effective_sample_size: float | None = None
    notes: list[str] = field(default_factory=list)


def why_no_weights(dataset: Reader, target: str) -> str | None:
    coverage = dataset.manifest["coverage"][target]
    if not coverage["covered"]:
        return f"the behaviour does not cover it: {coverage['reason']}"
    if f"pscore_{target}" not in dataset.fields:
        return "it is deterministic with continuous actions, so it has no density to weigh by"
    return None


def _usable(dataset: Reader, target: str, names: Sequence[str], notes: list[str]) -> list[str]:
    """Those of `names` that can value this target. `notes` gets why the others cannot."""
    usable = list(names)
    obstacles = {
        Needs.WEIGHTS: why_no_weights(dataset, target),
        Needs.MODEL: "cross-fitting needs two episodes" if dataset.n_episodes < 2 else None,
    }
    for need, reason in obstacles.items():
        if reason and (withheld := [name for name in usable if need in ESTIMATORS[name].needs]):
            notes.append(f"target {target}: no {', '.join(withheld)}, because {reason}")
            usable = [name for name in usable if name not in withheld]
    return usable


def _weigh(dataset: Reader, target: str, names: list[str], found: Findings) -> None:
    summary = dataset.manifest["summary"]
    size = summary["effective_sample_size"].get(target)
    if size is None or dataset.n_episodes < dataset.manifest["episodes"]:
        return
    found.effective_sample_size = size
    if not any(Needs.WEIGHTS in ESTIMATORS[name].needs for name in names):
        return
    if size < min(_FEW_EPISODES, dataset.n_episodes / 2):
        finding = f"the weights rest on fewer than {_FEW_EPISODES} effective episodes"
    elif not 0.5 < summary["mean_weight"][target] < 2:
        finding = "the weights average far from 1, as the logs miss much of what it does"
    else:
        return
    found.notes.append(
        f"target {target}: {finding}, so weighted estimates and their intervals are unreliable"
    )


def estimate(dataset: Reader, targets: Sequence[str], options: Options) -> dict[str, Findings]:
    """By target. Only the logged columns are used: never the true values, nor the env."""
    findings = {target: Findings() for target in targets}
    longest = dataset.manifest["summary"]["length"]["max"]
    averages = {}
    for target, found in findings.items():
        names = _usable(dataset, target, options.estimators, found.notes)
        _weigh(dataset, target, names, found)
        averages[target] = {n: ESTIMATORS[n].average(dataset.n_episodes, longest) for n in names}
    needs = [ESTIMATORS[name].needs for own in averages.values() for name in own]
    model = fit(dataset) if any(Needs.MODEL in need for need in needs) else None
    with np.errstate(all="ignore"):  # overflowing weights give an estimate that is not finite
        for episodes in chunks(dataset) if needs else ():
            for target, own in averages.items():
                steps = Steps(episodes, target, model)
                for name, average in own.items():
                    average.add(ESTIMATORS[name].formula(steps))
        for target, own in averages.items():
            for name, average in own.items():
                findings[target].estimates[name] = result = average.result().with_interval()
                if not math.isfinite(result.value):
                    findings[target].notes.append(
                        f"target {target}: {name} is left out where "
                        "the weights are all 0 or overflow"
                    )
    return findings
