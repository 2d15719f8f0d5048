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


class Marginal(NamedTuple):
    ratio: Array  # per row: m_t
    state_ratio: Array  # per row: m_t before the action's ratio
    held_out: Array  # per row: m_t from the other folds' episodes
    values: Array  # the mean of sum gamma^t m_t r_t without each fold, and last with all


class _Cells(NamedTuple):
    """Rows in order of step and then of cell. A cell's rows count as one state."""

    rows: Array
    first_row: Array  # by cell, with one more at the end
    first_cell: Array  # by step, likewise
    episode: Array  # these three are in the order of `rows`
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
    return _Cells(
        rows=rows,
        first_row=np.concatenate([*starts, [len(rows)]]),
        first_cell=np.cumsum([0, *map(len, starts)]),
        episode=episodes.episode[rows],
        paid=(episodes.discount * episodes.reward)[rows],
        is_last=(np.roll(episodes.step, -1) == 0)[rows],
    )


@kernel
def _forward(
    cells: _Cells, ratios: Array, uses: Array, weights: Array, work: Array, out: Marginal
) -> None:
    """All models at once: `uses` is (fold, model), and `weights` (episode, model) holds m_t-1."""
    folds, models = uses.shape
    sums, counts, total, paid = work[0], work[1], work[2], work[3]
    ended, scale, sizes = work[4], work[5], work[6]
    for step in range(len(cells.first_cell) - 1):
        for k in range(models):
            ended[k] *= scale[k]
            total[k], paid[k] = ended[k], 0.0
        for cell in range(cells.first_cell[step], cells.first_cell[step + 1]):
            for k in range(models):
                sums[k] = counts[k] = 0.0
            for i in range(cells.first_row[cell], cells.first_row[cell + 1]):
                own, used = weights[cells.episode[i]], uses[cells.episode[i] % folds]
                for k in range(models):
                    sums[k] += used[k] * own[k]
                    counts[k] += used[k]
            for k in range(models):
                sums[k] /= counts[k]
            for i in range(cells.first_row[cell], cells.first_row[cell + 1]):
                fold, row = cells.episode[i] % folds, cells.rows[i]
                own, used, ratio = weights[cells.episode[i]], uses[fold], ratios[row]
                reward, ends = cells.paid[i], 1.0 if cells.is_last[i] else 0.0
                for k in range(models):
                    # Where a model knows no episode, the row keeps the weight that it came with.
                    own[k] = (sums[k] if counts[k] else own[k]) * scale[k] * ratio
                    total[k] += used[k] * own[k]
                    paid[k] += used[k] * own[k] * reward
                    ended[k] += used[k] * own[k] * ends
                out.state_ratio[row] = sums[-1] * scale[-1]
                out.ratio[row], out.held_out[row] = own[-1], own[fold]
        for k in range(models):
            scale[k] = sizes[k] / total[k] if total[k] > 0 else 0.0
            out.values[k] += paid[k] * scale[k] / sizes[k]
        first, stop = cells.first_cell[step], cells.first_cell[step + 1]
        for i in range(cells.first_row[first], cells.first_row[stop]):
            out.ratio[cells.rows[i]] *= scale[-1]
            out.held_out[cells.rows[i]] *= scale[cells.episode[i] % folds]


def marginal_weights(episodes: Episodes, log_ratios: Array) -> Marginal:
    """From each row's log of the target's pscore over the behaviour's."""
    count, folds = len(episodes.first), episodes.folds
    uses = 1.0 - np.eye(folds, folds + 1)
    work = np.zeros((7, folds + 1))
    work[5], work[6] = 1.0, np.bincount(np.arange(count) % folds) @ uses
    ratio, state_ratio, held_out = np.empty((3, len(log_ratios)))
    found = Marginal(ratio, state_ratio, held_out, np.zeros(folds + 1))
    weights = np.ones((count, folds + 1))
    _forward(episodes.once(_cells), np.exp(log_ratios), uses, weights, work, found)
    return found
