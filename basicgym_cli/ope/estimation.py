"""Our estimators on one dataset: the models are fitted to a sample, then the files are streamed."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from basicgym_cli.dataset.reader import Reader
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimators import ESTIMATORS
from basicgym_cli.ope.estimators.contract import Needs, Steps
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.observations import is_table
from basicgym_cli.ope.repeatable import repeatable
from basicgym_cli.ope.sources import Options, Sources
from basicgym_cli.ope.support import Evidence, supported
from basicgym_cli.ope.weights import Tail


@dataclass
class Findings:
    """What the logs say of one target. An estimator that is withheld has a note instead."""

    estimates: dict[str, Estimate] = field(default_factory=dict)
    effective_sample_size: float | None = None
    notes: list[str] = field(default_factory=list)


class _Study:
    """One target's estimators, and the checks on what they rest on, a chunk at a time."""

    def __init__(self, sources: Sources, target: str) -> None:
        self._target, self._options, self._notes = target, sources.options, list[str]()
        self._names, obstacles = list(sources.options.estimators), sources.obstacles(target)
        for need, reason in obstacles.items():
            if withheld := [name for name in self._names if need & ESTIMATORS[name].needs]:
                self._notes.append(f"no {', '.join(withheld)}, because {reason}")
                self._names = [name for name in self._names if name not in withheld]
        self._asked = functools.reduce(
            operator.or_, (ESTIMATORS[name].needs for name in self._names), Needs(0)
        )
        # dm and dr vouch for others' intervals, so they run whenever those may need them.
        self._is_table = Needs.MARGINAL in self._asked and sources.logs.sample.once(is_table)
        wants_model = Needs.MODEL in self._asked or self._is_table
        has_model = wants_model and Needs.MODEL not in obstacles
        has_weights = bool(self._names) and Needs.WEIGHTS not in obstacles
        self._model = sources.models.fit(target) if has_model else None
        self._weights = sources.weights(target) if has_weights else None
        witnesses = ["dm"] * has_model + ["dr"] * (has_model and has_weights)
        size = sources.dataset.n_episodes, int(sources.dataset.metadata.summary.length.max)
        self._averages = {n: ESTIMATORS[n].average(*size) for n in [*self._names, *witnesses]}
        self._tail, self._marginal_tail = Tail(), Tail()
        self._model_doubt = sources.blind_spot(target)

    def add(self, episodes: Episodes) -> None:
        steps = Steps(episodes, self._weights, self._model)
        formulas = {ESTIMATORS[name].formula for name in self._averages}
        parts = {formula: formula(steps) for formula in formulas}
        for name, average in self._averages.items():
            average.add(parts[ESTIMATORS[name].formula])
        if self._weights:
            self._tail.add(steps.log_weights[episodes.last])
        if self._model:
            self._model_doubt = self._model_doubt or steps.values.uncertainty.doubt
        if Needs.MARGINAL in self._asked:
            self._marginal_tail.add(np.log(steps.marginal.ratio(episodes.last)))
            self._is_table &= episodes.once(is_table)

    def _evidence(self, textbook: dict[str, Estimate]) -> Evidence:
        bias = self._weights.bias if self._weights else "it has no weights"
        pooling = None if self._is_table else "pooling nearby observations biases marginal weights"
        return Evidence(
            weights=bias or self._tail.doubt(),
            marginal=bias or pooling or self._model_doubt or self._marginal_tail.doubt(),
            model=self._model_doubt,
            by_weights=textbook.get("dr"),
            by_model=textbook.get("dm"),
        )

    def findings(self) -> Findings:
        textbook = {name: one.result().with_interval() for name, one in self._averages.items()}
        estimates, notes = {name: textbook[name] for name in self._names}, list(self._notes)
        if not estimates:
            return Findings(notes=[f"target {self._target}: {note}" for note in notes])
        evidence, withheld = self._evidence(textbook), defaultdict(list)
        if evidence.weights and Needs.WEIGHTS in self._asked:
            notes.append(f"{evidence.weights}; weighted estimates may be far off")
        for name, found in estimates.items():
            if self._options.intervals == "supported":
                estimates[name] = found = supported(found, ESTIMATORS[name].needs, evidence)
            if not math.isfinite(found.value):
                notes.append(f"{name} is left out where the weights are all 0 or overflow")
            elif found.why_no_interval:
                withheld[found.why_no_interval].append(name)
        for reason, names in withheld.items():
            cause = "of those weights" if reason == evidence.weights else reason
            notes.append(f"no interval for {', '.join(names)}, because {cause}")
        size = self._tail.effective_sample_size if self._weights else None
        return Findings(estimates, size, [f"target {self._target}: {note}" for note in notes])


def estimate(dataset: Reader, targets: Sequence[str], options: Options) -> dict[str, Findings]:
    """By target. Only the logged columns are used: never the true values, nor the env."""
    sources = Sources(dataset, options)
    with repeatable():
        studies = {target: _Study(sources, target) for target in targets}
        for episodes in sources.logs.chunks():
            for study in studies.values():
                study.add(episodes)
        sources.logs.sample.forget()
        return {target: study.findings() for target, study in studies.items()}
