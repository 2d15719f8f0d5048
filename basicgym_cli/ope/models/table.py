"""Q for a tabular env: backward induction on the counts of the logged transitions.

Counts are pooled over time, as the table does not change. An action that a model never saw in a
state gets the mean of those it saw there, and an unseen state the mean over all states.
"""

from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models.contract import Folds, QValues


class _Counts(NamedTuple):
    """A pair is a logged (state, action), and an edge a logged (pair, next state), both sorted."""

    first_pair: Array  # by state, with one more at the end
    first_edge: Array  # by pair, likewise
    successor: Array  # by edge
    chance: Array  # (edge, model)
    reward: Array  # (pair, model)
    visits: Array  # (pair, model)
    departures: Array  # (pair, model): visits before the last step, which show what follows


@kernel
def _back_up(
    counts: _Counts,
    pair_probs: Array,
    low: int,
    high: int,
    gamma: float,
    is_last: bool,
    later: Array,
    q: Array,
    v: Array,
    spare: Array,
) -> None:
    """One step for the states low..high. `spare` gets each state's value for unseen actions."""
    seen = counts.visits if is_last else counts.departures
    for k in range(q.shape[1]):
        all_value, all_visits = 0.0, 0.0
        for state in range(low, high):
            value, visits, expected, mass = 0.0, 0.0, 0.0, 0.0
            for pair in range(counts.first_pair[state], counts.first_pair[state + 1]):
                q[pair, k] = np.nan
                if seen[pair, k]:
                    future = 0.0
                    for edge in range(counts.first_edge[pair], counts.first_edge[pair + 1]):
                        future += counts.chance[edge, k] * later[counts.successor[edge], k]
                    q[pair, k] = counts.reward[pair, k] + (0.0 if is_last else gamma * future)
                    value, visits = value + seen[pair, k] * q[pair, k], visits + seen[pair, k]
                    expected += pair_probs[pair] * q[pair, k]
                    mass += pair_probs[pair]
            spare[state, k] = value / visits
            v[state, k] = expected + (1.0 - mass) * spare[state, k]
            all_value, all_visits = all_value + value, all_visits + visits
        for state in range(low, high):
            if spare[state, k] != spare[state, k]:
                v[state, k] = spare[state, k] = all_value / all_visits if all_visits else 0.0


@kernel
def _write_rows(
    counts: _Counts,
    pair_action: Array,
    rows: Array,
    state: Array,
    fold: Array,
    q: Array,
    spare: Array,
    out: Array,
) -> None:
    for row in rows:
        for action in range(out.shape[1]):
            out[row, action] = spare[state[row], fold[row]]
        for pair in range(counts.first_pair[state[row]], counts.first_pair[state[row] + 1]):
            if q[pair, fold[row]] == q[pair, fold[row]]:
                out[row, pair_action[pair]] = q[pair, fold[row]]


class TableModel:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self._folds = episodes, Folds(episodes)
        self._horizon = episodes.dataset.manifest["horizon"] or int(episodes.lengths.max()) + 1
        obs = episodes.obs[0].reshape(len(episodes.step), -1).T
        obs = obs - obs.min(axis=1, keepdims=True)
        states, self._state = np.unique(
            np.ravel_multi_index(tuple(obs), obs.max(axis=1) + 1), return_inverse=True
        )
        n_actions, n_states = episodes.dataset.actions.size, len(states)
        pairs, self._example, pair = np.unique(
            self._state * n_actions + episodes.action, return_index=True, return_inverse=True
        )
        self._pair_action = pairs % n_actions
        moves = np.flatnonzero(np.roll(episodes.step, -1))  # rows that have a next one
        edges, edge = np.unique(
            pair[moves] * n_states + self._state[moves + 1], return_inverse=True
        )

        every = np.arange(len(pair))
        visits = self._totals(pair, every, len(pairs))
        early = np.flatnonzero(episodes.step < self._horizon - 1)
        departures = self._totals(pair[early], early, len(pairs))
        self._counts = _Counts(
            first_pair=(pairs // n_actions).searchsorted(np.arange(n_states + 1)),
            first_edge=(edges // n_states).searchsorted(np.arange(len(pairs) + 1)),
            successor=edges % n_states,
            chance=self._totals(edge, moves, len(edges))
            / np.maximum(departures, 1)[edges // n_states],
            reward=self._totals(pair, every, len(pairs), episodes.reward) / np.maximum(visits, 1),
            visits=visits,
            departures=departures,
        )
        self._windows = self._reachable_windows()

    def _totals(self, index: Array, rows: Array, size: int, values: Array | None = None) -> Array:
        """(index, model) sums over the rows that each model is fitted on."""
        count = self._folds.count
        by_fold = np.bincount(
            index * count + self._folds.of_row[rows], values, size * count
        ).reshape(size, count)
        return (by_fold.sum(axis=1, keepdims=True) - by_fold).astype(np.float64)

    def _reachable_windows(self) -> list[tuple[int, int]]:
        """Per step, a range that holds the states that can occur. On a chain it stays narrow."""
        counts, starts = self._counts, self._state[self._episodes.first]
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

    def values(self, target: str) -> QValues:
        episodes, folds, counts = self._episodes, self._folds, self._counts
        (probs,) = episodes.read([f"probs_{target}"])
        pair_probs, out = probs[self._example, self._pair_action], np.empty(probs.shape)
        later, v, spare = np.zeros((3, len(counts.first_pair) - 1, folds.count))
        q = np.zeros_like(counts.reward)
        for t, (low, high) in reversed(list(enumerate(self._windows))):
            is_last, rows = t == self._horizon - 1, folds.rows_at(t)
            _back_up(counts, pair_probs, low, high, episodes.gamma, is_last, later, q, v, spare)
            _write_rows(counts, self._pair_action, rows, self._state, folds.of_row, q, spare, out)
            later, v = v, later
        return QValues.discrete(out, episodes.action, probs, later[self._state[episodes.first]])
