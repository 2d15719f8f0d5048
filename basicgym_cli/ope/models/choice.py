"""Which model a target gets. The logs alone decide: never the true values, nor the env's rules."""

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models import regression
from basicgym_cli.ope.models.contract import QModel, Uncertainty, horizon, jackknifed
from basicgym_cli.ope.models.linear import ActionCoder, Features, LinearQ
from basicgym_cli.ope.models.table import Counting, TableQ
from basicgym_cli.ope.observations import Encoder, is_table, states
from basicgym_cli.ope.repeatable import repeatable

if TYPE_CHECKING:
    from basicgym_cli.ope.models.simulator import Simulator

_SHORT = 20  # steps, over which a regression's errors have not compounded much
_FEW_ROWS, _MANY_ROWS = 5000, 50_000
_CLOSE = 0.1  # a standard error, as a share of the standard deviation of the returns
_ROWS_PER_COEFFICIENT, _MOST_FEATURES = 10, 150
_MOST_POOLED, _MOST_KEPT = 400, 1 << 24  # coefficients: per step and model, and in all

# What a simulator needs, and what it can afford.
_FEWEST_ROWS, _FEWEST_EPISODES = 2000, 20
_LONGEST_HORIZON, _MOST_ACTIONS = 2000, 64


def _held_out_error(model: QModel, episodes: Episodes) -> float:
    """The mean square of  r_t + gamma V_t+1 - Q_t,  on episodes that the model has not seen."""
    values = model.values(episodes)
    error = float(np.square(episodes.surprises(values.q, values.v)).mean())
    return error if math.isfinite(error) else math.inf


class Models:
    """Fits a Q to `sample` for any target. What does not depend on the target is fitted once."""

    def __init__(self, sample: Episodes) -> None:
        self._sample, self._horizon = sample, horizon(sample)

    def fit(self, target: str) -> QModel:
        if self._sample.once(is_table):
            return self._table(target)
        regressed = functools.cache(lambda: self._regression(target))
        if self._regression_may_do():
            close = _CLOSE**2 * self._sample.returns.var()
            if len(self._sample.step) < _FEW_ROWS or regressed().uncertainty.variance <= close:
                return regressed()
        simulator = self._simulator
        if simulator is None or simulator.is_timed:
            return regressed()
        simulated = simulator.fit(target)
        if abs(simulator.miss) <= 3 * simulator.noise:
            return simulated
        # It is wrong about the behaviour. That is forgiven if it is little beside what is at stake.
        fitted = regressed()
        at_stake = max(
            abs(self._value(simulated) - self._value(fitted)), self._sample.returns.std()
        )
        return simulated if abs(simulator.miss) < at_stake / 4 else fitted

    def _regression_may_do(self) -> bool:
        """On short episodes it is far quicker than a simulator, and often as precise.

        Its bias does not shrink with more rows, and is largest where actions are continuous.
        """
        most = _MANY_ROWS if self._sample.dataset.actions.discrete else _FEW_ROWS
        return self._horizon <= _SHORT and len(self._sample.step) < most

    def _value(self, model: QModel) -> float:
        return float(model.values(self._sample).v[self._sample.first].mean())

    def _table(self, target: str) -> QModel:
        sample = self._sample
        pooled, timed = (TableQ(target, Counting(self._horizon, t)) for t in (False, True))
        if not sample.once(_could_be_timed):
            return pooled
        return min(pooled, timed, key=lambda model: _held_out_error(model, sample))

    @functools.cached_property
    def _coding(self) -> tuple[Encoder, ActionCoder]:
        return self._sample.once(Encoder), ActionCoder(self._sample)

    @functools.cached_property
    def _simulator(self) -> Simulator | None:
        sample, (encoder, coder) = self._sample, self._coding
        rows = len(sample.step)
        is_possible = (
            rows >= _FEWEST_ROWS
            and len(sample.first) >= _FEWEST_EPISODES
            and sample.lengths.mean() >= 2
            and encoder.size > 0
            and self._horizon <= _LONGEST_HORIZON
            and coder.actions.size <= _MOST_ACTIONS
        )
        if not is_possible:
            return None
        from basicgym_cli.ope.models.simulator import Simulator  # scikit-learn loads slowly

        with repeatable():
            return Simulator(sample, encoder, coder, self._horizon)

    def _features(self, rows: int, most: float = math.inf) -> Features:
        encoder, coder = self._coding
        groups = coder.actions.size if coder.actions.discrete else 1
        room = min(rows / _ROWS_PER_COEFFICIENT, _MOST_FEATURES * groups, most)
        return Features(encoder, coder, room, waves=False)

    def _regression(self, target: str) -> LinearQ:
        """The better of two on held-out episodes. Their gap is counted as error."""
        sample, (encoder, coder) = self._sample, self._coding
        following = np.arange(1, len(sample.step) + 1)
        following[sample.last] = -1
        codes = coder.taken(sample.action), coder.expected(sample.distribution(target))
        data = regression.Transitions(
            encoder.of(sample), *codes, sample.reward, sample.step, following
        )
        features = self._features(len(sample.first))
        fits = [(features, regression.by_step(features, data, sample))]
        most = min(_MOST_POOLED, _MOST_KEPT / (self._horizon * sample.folds))
        features = self._features(len(sample.step), most)
        if features.size * features.groups <= most:
            fit = regression.pooled(features, data, sample.fold, self._horizon, sample.gamma)
            fits.append((features, fit))

        doubt = None if coder.actions.discrete else "the regression is only quadratic in the action"
        if sample.lengths.max() > _SHORT:
            doubt = f"a regression's errors compound over more than {_SHORT} steps"
        models, means = [], []
        for features, fit in fits:
            start_values = regression.values_by_model(features, data, sample.first, fit[0])
            uncertainty = Uncertainty(*jackknifed(start_values), shared=True, doubt=doubt)
            models.append(LinearQ(target, features, fit, uncertainty))
            means.append(start_values.mean())
        best = min(models, key=lambda model: _held_out_error(model, sample))
        variance = best.uncertainty.variance + float(np.ptp(means) / 2) ** 2
        best.uncertainty = best.uncertainty._replace(variance=variance)
        return best


def _could_be_timed(sample: Episodes) -> bool:
    """Whether states recur at several steps, and often enough to be counted at each."""
    state, total = sample.once(states)
    at_steps = len(np.unique(sample.step.astype(np.int64) * total + state))
    return total < at_steps <= len(state) / 10
