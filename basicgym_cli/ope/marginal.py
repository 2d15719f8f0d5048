"""Marginal weights: m_t is the mean of w_t over the episodes in the same state at step t.

They are built forwards (Xie, Ma and Wang, 2019): a state's ratio is the mean of m_t-1 over the
episodes that arrive there, and m_t is that times the action's ratio. Like snpdis's weights, they
are scaled to average 1 at each step. Observations that do not recur are pooled with neighbours.
"""

from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.observations import Encoder, is_table, states

_AXES, _BITS, _AXIS_ROWS = 6, 30, 20_000


class _Cells(NamedTuple):
    """Rows in order of step and then of cell. A cell's rows count as one state."""

    rows: Array
    places: Array  # the inverse: where each logged row is in `rows`
    first_row: Array  # by cell, with one more at the end
    first_cell: Array  # by step, likewise
    episode: Array  # these four are in the order of `rows`
    fold: Array
    paid: Array
    is_last: Array


@kernel
def _interleave(levels: Array, bits: int, code: Array) -> None:
    for bit in range(bits - 1, -1, -1):
        for axis in range(len(levels)):
            for row in range(len(code)):
                code[row] = 2 * code[row] + ((levels[axis, row] >> bit) & 1)


def _positions(episodes: Episodes) -> Array:
    """Each row's place on a Z-order curve through the observations' main axes."""
    inputs, code = episodes.once(Encoder).of(episodes), np.zeros(len(episodes.step), np.int64)
    some = inputs[:_AXIS_ROWS].astype(np.float64)
    axes = np.linalg.eigh(some.T @ some)[1][:, ::-1][:, :_AXES]
    along = axes.T.astype(np.float32) @ inputs.T
    bits = min(_BITS // max(len(along), 1), 15)
    # tanh spreads standardised values about evenly.
    _interleave(((np.tanh(along) + 1) * (2 ** (bits - 1) - 0.5)).astype(np.int32), bits, code)
    return code


def _cells(episodes: Episodes) -> _Cells:
    exact = episodes.once(is_table)
    place = episodes.once(states).of_row if exact else _positions(episodes)
    by_step = [rows[place[rows].argsort()] for rows in episodes.once(Episodes.rows_by_step)]
    rows, starts, first = np.concatenate(by_step), [], 0
    for own in by_step:
        if exact:
            starts.append(first + np.flatnonzero(np.diff(place[own], prepend=-1)))
        else:  # larger cells are steadier and more biased; both errors shrink with more episodes
            starts.append(first + np.arange(0, len(own), round(len(own) ** (1 / 3))))
        first += len(own)
    places, episode = np.empty_like(rows), episodes.episode[rows]
    places[rows] = np.arange(len(rows))
    return _Cells(
        rows=rows,
        places=places,
        first_row=np.concatenate([*starts, [len(rows)]]),
        first_cell=np.cumsum([0, *map(len, starts)]),
        episode=episode,
        fold=episode % episodes.folds,
        paid=(episodes.discount * episodes.reward)[rows],
        is_last=(np.roll(episodes.step, -1) == 0)[rows],
    )


@kernel
def _forward(
    cells: _Cells, ratios: Array, uses: Array, weights: Array, work: Array, out: Array
) -> None:
    """All models at once: `uses` is (fold, model), and `weights` (episode, model) holds m_t-1.

    A step's weights are stored before they are scaled, and `scale` is applied at the next.
    """
    sums, counts, total, paid = work[0], work[1], work[2], work[3]
    ended, scale, sizes, values = work[4], work[5], work[6], work[7]
    for step in range(len(cells.first_cell) - 1):
        first, stop = cells.first_cell[step], cells.first_cell[step + 1]
        for k in range(len(scale)):
            ended[k] *= scale[k]
            total[k], paid[k] = ended[k], 0.0
        for cell in range(first, stop):
            rows = range(cells.first_row[cell], cells.first_row[cell + 1])
            for k in range(len(scale)):
                weight = count = 0.0
                for i in rows:
                    weight += uses[cells.fold[i], k] * weights[cells.episode[i], k]
                    count += uses[cells.fold[i], k]
                sums[k], counts[k] = weight / count * scale[k], count
            for k in range(len(scale)):
                mass = reward = ending = 0.0
                for i in rows:
                    # Where a model knows no episode, the row keeps the weight that it came with.
                    arrived = sums[k] if counts[k] else weights[cells.episode[i], k] * scale[k]
                    weights[cells.episode[i], k] = arrived * ratios[i]
                    used = uses[cells.fold[i], k] * arrived * ratios[i]
                    mass, reward = mass + used, reward + used * cells.paid[i]
                    ending += used * cells.is_last[i]
                total[k], paid[k], ended[k] = total[k] + mass, paid[k] + reward, ended[k] + ending
            for i in rows:
                out[0, i] = sums[-1]
        for k in range(len(scale)):
            scale[k] = sizes[k] / total[k] if total[k] > 1e-290 else 0.0
            values[k] += paid[k] * scale[k] / sizes[k]
        for i in range(cells.first_row[first], cells.first_row[stop]):
            out[1, i] = weights[cells.episode[i], -1] * scale[-1]
            out[2, i] = weights[cells.episode[i], cells.fold[i]] * scale[cells.fold[i]]


class Marginal:
    """From each row's log of the target's pscore over the behaviour's.

    `values` is the mean of  sum_t gamma^t m_t r_t  without each fold, and last with all of them.
    """

    def __init__(self, episodes: Episodes, log_ratios: Array) -> None:
        cells, count, folds = episodes.once(_cells), len(episodes.first), episodes.folds
        uses, work = 1.0 - np.eye(folds, folds + 1), np.zeros((8, folds + 1))
        work[5], work[6] = 1.0, np.bincount(np.arange(count) % folds) @ uses
        self._places, self._found = cells.places, np.empty((3, len(log_ratios)))
        ratios, weights = np.exp(log_ratios).take(cells.rows), np.ones((count, folds + 1))
        _forward(cells, ratios, uses, weights, work, self._found)
        self.values = work[7]

    def state_ratio(self) -> Array:
        """Per row, m_t before the action's ratio."""
        return self._found[0].take(self._places)

    def ratio(self, rows: Array | slice = slice(None)) -> Array:
        """Per row, m_t."""
        return self._found[1].take(self._places[rows])

    def held_out(self) -> Array:
        """Per row, m_t from the other folds' episodes."""
        return self._found[2].take(self._places)
