"""Q for observations that recur: backward induction on the counts of the logged transitions.

An action that was never logged in a state needs a guess. The plain mean of those that were is
biased, as a good behaviour logs the good ones. So the guess follows a trend that is fitted within
states: how Q rises with the behaviour's and the target's probability of an action.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models.contract import QValues, Uncertainty, jackknifed
from basicgym_cli.ope.observations import numbered, states

_MOST_GUESSED = 0.25  # of the target's probability, over the logged rows


class _Counts(NamedTuple):
    """A pair is a logged (state, action), and an edge a logged (pair, next state), both sorted."""

    first_pair: Array  # by state, with one more at the end
    action: Array  # by pair
    first_edge: Array  # by pair, with one more at the end
    successor: Array  # by edge
    chance: Array  # (edge, model)
    reward: Array  # (pair, model)
    visits: Array  # (pair, model)
    departures: Array  # (pair, model): visits before the last step, which show what follows


class _Step(NamedTuple):
    """One step's values by every model. The guess for an unlogged action is level + trend . x."""

    q: Array  # (pair, model); NaN where the model has not seen the pair
    v: Array  # (state, model)
    level: Array  # (state, model)
    trend: Array  # (model, 2)


@kernel
def _back_up(
    counts: _Counts, seen: Array, low: int, high: int, gamma: float, later: Array, q: Array
) -> None:
    for pair in range(counts.first_pair[low], counts.first_pair[high]):
        own = q[pair]
        for k in range(len(own)):
            own[k] = counts.reward[pair, k] if seen[pair, k] else np.nan
        for edge in range(counts.first_edge[pair], counts.first_edge[pair + 1]):
            chance, value = counts.chance[edge], later[counts.successor[edge]]
            for k in range(len(own)):
                own[k] += gamma * chance[k] * value[k]


@inlined
def _fit_trend(
    counts: _Counts, seen: Array, x: Array, low: int, high: int, k: int, q: Array
) -> tuple[float, float]:
    """Least squares of Q on x within states, each weighted by how often a guess is needed there."""
    xx = xy = yy = xq = yq = 0.0
    for state in range(low, high):
        if counts.first_pair[state + 1] - counts.first_pair[state] < 2:
            continue
        n = visits = sx = sy = sq = sxx = sxy = syy = sxq = syq = 0.0
        for pair in range(counts.first_pair[state], counts.first_pair[state + 1]):
            if seen[pair, k]:
                a, b = x[state, counts.action[pair], 0], x[state, counts.action[pair], 1]
                n, visits = n + 1, visits + seen[pair, k]
                sx, sy, sq = sx + a, sy + b, sq + q[pair, k]
                sxx, sxy, syy = sxx + a * a, sxy + a * b, syy + b * b
                sxq, syq = sxq + a * q[pair, k], syq + b * q[pair, k]
        if n > 1:
            weight = 1 / visits
            xx, yy = xx + weight * (sxx - sx * sx / n), yy + weight * (syy - sy * sy / n)
            xy += weight * (sxy - sx * sy / n)
            xq, yq = xq + weight * (sxq - sx * sq / n), yq + weight * (syq - sy * sq / n)
    ridge = 0.01 * (xx + yy) + 1e-3
    xx, yy = xx + ridge, yy + ridge
    determinant = xx * yy - xy * xy
    return (yy * xq - xy * yq) / determinant, (xx * yq - xy * xq) / determinant


@kernel
def _average(
    counts: _Counts, seen: Array, x: Array, low: int, high: int, trending: bool, now: _Step
) -> None:
    """V and the guesses, from Q. A state that a model has not seen gets the mean of all."""
    for k in range(now.q.shape[1]):
        by_target, by_behavior = 0.0, 0.0
        if trending:
            by_target, by_behavior = _fit_trend(counts, seen, x, low, high, k, now.q)
        now.trend[k, 0], now.trend[k, 1] = by_target, by_behavior
        all_values, all_states = 0.0, 0.0
        for state in range(low, high):
            level = n = value = mass = 0.0
            for pair in range(counts.first_pair[state], counts.first_pair[state + 1]):
                if seen[pair, k]:
                    own = x[state, counts.action[pair]]
                    rest = now.q[pair, k] - by_target * own[0] - by_behavior * own[1]
                    level, n = level + rest, n + 1
                    value, mass = value + own[0] * rest, mass + own[0]
            now.level[state, k] = level / n
            expected = x[state, -1]
            trend = by_target * expected[0] + by_behavior * expected[1]
            now.v[state, k] = value + (1.0 - mass) * level / n + trend
            if n:
                all_values, all_states = all_values + level / n, all_states + 1
        for state in range(low, high):
            if np.isnan(now.level[state, k]):
                now.level[state, k] = all_values / all_states if all_states else 0.0
                trend = by_target * x[state, -1, 0] + by_behavior * x[state, -1, 1]
                now.v[state, k] = now.level[state, k] + trend


@kernel
def _write_rows(
    counts: _Counts, x: Array, states: Array, fold: Array, now: _Step, out: Array
) -> None:
    for row in range(len(out)):
        state, k = states[row], fold[row]
        for a in range(out.shape[1]):
            trend = now.trend[k, 0] * x[state, a, 0] + now.trend[k, 1] * x[state, a, 1]
            out[row, a] = now.level[state, k] + trend
        for pair in range(counts.first_pair[state], counts.first_pair[state + 1]):
            if not np.isnan(now.q[pair, k]):
                out[row, counts.action[pair]] = now.q[pair, k]


@kernel
def _add_rows(values: Array, index: Array, sums: Array) -> None:
    for row in range(len(values)):
        for column in range(values.shape[1]):
            sums[index[row], column] += values[row, column]


class _Table:
    """A chunk's counts, which all targets share."""

    def __init__(self, episodes: Episodes, horizon: int, timed: bool) -> None:
        self._episodes, self._horizon = episodes, horizon
        self.state, n_states = episodes.once(states)
        if timed:
            self.state, distinct = numbered(
                episodes.step.astype(np.int64) * n_states + self.state, sort=True
            )
            n_states = len(distinct)
        n_actions = episodes.dataset.actions.size
        pair, pairs = numbered(self.state * n_actions + episodes.action, sort=True)
        moves = np.flatnonzero(np.roll(episodes.step, -1))  # rows that have a next one
        edge, edges = numbered(pair[moves] * n_states + self.state[moves + 1], sort=True)
        fold, early = episodes.fold, episodes.step < horizon - 1
        visits = self._totals(pair, fold, len(pairs))
        departures = self._totals(pair, fold, len(pairs), early)
        self.counts = _Counts(
            first_pair=(pairs // n_actions).searchsorted(np.arange(n_states + 1)),
            action=pairs % n_actions,
            first_edge=(edges // n_states).searchsorted(np.arange(len(pairs) + 1)),
            successor=edges % n_states,
            chance=self._totals(edge, fold[moves], len(edges))
            / np.maximum(departures, 1)[edges // n_states],
            reward=self._totals(pair, fold, len(pairs), episodes.reward) / np.maximum(visits, 1),
            visits=visits,
            departures=departures,
        )
        self.logged = np.zeros((n_states, n_actions), bool)
        self.logged.flat[pairs] = True
        # What the logged actions' pscores leave is shared by the others.
        pscore = np.nan_to_num(episodes.pscore)
        self.behavior = np.zeros(self.logged.shape)
        self.behavior.flat[pairs] = np.bincount(pair, pscore) / np.bincount(pair)
        left = (1 - self.behavior.sum(axis=1, keepdims=True)).clip(0) * pscore.any()
        others = np.maximum((~self.logged).sum(axis=1, keepdims=True), 1)
        self.behavior += ~self.logged * left / others
        # Q is written a step at a time, which is far quicker into rows that lie in that order.
        order = np.concatenate(episodes.once(Episodes.rows_by_step))
        self._state_by_step, self._fold_by_step = self.state[order], fold[order]
        self._first_of_step = np.append(0, np.bincount(episodes.step).cumsum())
        self.place_by_step = np.empty_like(order)
        self.place_by_step[order] = np.arange(len(order))
        self._windows = self._reachable_windows()

    def _totals(self, index: Array, fold: Array, size: int, values: Array | None = None) -> Array:
        """(index, model) sums over the rows that each model is fitted on."""
        count = self._episodes.folds
        by_fold = np.bincount(index * count + fold, values, size * count).reshape(size, count)
        return (by_fold.sum(axis=1, keepdims=True) - by_fold).astype(np.float64)

    def _reachable_windows(self) -> list[tuple[int, int]]:
        """Per step, a range that holds the states that can occur. On a chain it stays narrow."""
        counts, starts = self.counts, self.state[self._episodes.first]
        windows = [(int(starts.min()), int(starts.max()) + 1)]
        while len(windows) < self._horizon:
            low, high = counts.first_edge[counts.first_pair[list(windows[-1])]]
            if low == high:
                break
            same = len(windows) > 1 and windows[-1] == windows[-2]
            following = counts.successor[low:high]
            windows.append(
                windows[-1] if same else (int(following.min()), int(following.max()) + 1)
            )
        return windows

    def solve(self, probs: Array, trending: bool, out: Array | None = None) -> Array:
        """V_0 as (episode, model), for a target's `probs` by state. `out` gets Q, by step."""
        episodes, counts, models = self._episodes, self.counts, self._episodes.folds
        # (state, action, 2), followed by one more action that is the mean under the target.
        x = np.stack([probs, self.behavior], axis=2)
        x = np.concatenate([x, (x * probs[:, :, None]).sum(axis=1, keepdims=True)], axis=1)
        later, v, level = np.zeros((3, len(probs), models))
        now = _Step(np.zeros_like(counts.reward), v, level, np.zeros((models, 2)))
        for t, (low, high) in reversed(list(enumerate(self._windows))):
            seen = counts.visits if t == self._horizon - 1 else counts.departures
            _back_up(counts, seen, low, high, episodes.gamma, later, now.q)
            _average(counts, seen, x, low, high, trending, now)
            if out is not None and t + 1 < len(self._first_of_step):
                rows = slice(*self._first_of_step[t : t + 2])
                state, fold = self._state_by_step[rows], self._fold_by_step[rows]
                _write_rows(counts, x, state, fold, now, out[rows])
            later, now = now.v, now._replace(v=later)
        return later[self.state[episodes.first]]


@dataclass(frozen=True)
class Counting:
    """How a chunk is counted. If `timed`, one observation at two steps is two states."""

    horizon: int
    timed: bool

    def __call__(self, episodes: Episodes) -> _Table:
        return _Table(episodes, self.horizon, self.timed)


@dataclass
class TableQ:
    """Counting is cheap, so each chunk has its own table, and their errors average out."""

    target: str
    counting: Counting

    def values(self, episodes: Episodes) -> QValues:
        table = episodes.once(self.counting)
        (probs,) = episodes.read([f"probs_{self.target}"])
        visits, by_state = np.bincount(table.state), np.zeros(table.logged.shape)
        _add_rows(probs, table.state, by_state)
        by_state /= visits[:, None]
        guessed = visits @ (by_state * ~table.logged).sum(axis=1) / len(probs)
        out = np.empty(probs.shape)
        start_values = table.solve(by_state, bool(guessed > 0), out)
        out = out.take(table.place_by_step, axis=0)
        variance, freedom = jackknifed(start_values)
        if guessed > 1e-3:
            # What the trend changes shows how much rests on the guesses.
            variance += float((start_values - table.solve(by_state, False)).mean() / 2) ** 2
        doubt = "many of its actions were never logged" if guessed > _MOST_GUESSED else None
        if self.counting.timed:
            doubt = "what follows an observation depends on the step, so it is not the whole state"
        uncertainty = Uncertainty(variance, freedom, shared=False, doubt=doubt)
        return QValues.discrete(out, episodes.action, probs, uncertainty)
