"""Fitted Q evaluation by ridge regression, from the last step back to the first.

Q_t is fitted to  r_t + gamma V_t+1  (Le, Voloshin and Yue, 2019). `pooled` fits each Q_t to the
rows of every step, which suits an env whose rules never change. `by_step` uses step t's alone.
"""

from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models.linear import Features

_RIDGE, _DAMPINGS = 1.0, (1, 1e1, 1e2, 1e3, 1e4, 1e6, 1e9)
_MOST_PRODUCTS = 2e9  # rows x coefficients^2; beyond it the pooled fit thins the rows


class Transitions(NamedTuple):
    """Logged or simulated steps, one per row."""

    inputs: Array  # the encoded observation
    taken: Array  # the coded action
    expected: Array  # the mean of that code under the target
    reward: Array
    step: Array  # -1 in a row that only serves as what follows another
    following: Array  # the row of the next step, or -1


def _penalty(features: Features) -> Array:
    """It pulls the actions' coefficients towards each other, and hardly pulls their mean to 0."""
    apart = np.eye(features.groups) - 0.99 / features.groups
    by_feature = np.diag([0.01, *np.ones(features.size - 1)])
    return _RIDGE * np.kron(apart if features.discrete else 1, by_feature)


def _sums(features: Features, data: Transitions, rows: Array, horizon: int) -> Array:
    """With x of a row and x' of the next, side by side: x x, x x before the horizon, x x', x r."""
    size = features.size * features.groups
    sums = np.zeros((size, 3 * size + 1))
    every, early, onward, paid = np.split(sums, [size, 2 * size, 3 * size], axis=1)
    for start in range(0, len(rows), 4096):
        part = rows[start : start + 4096]
        group = data.taken[part].argmax(axis=1) if features.discrete else 0 * part
        part, edges = part[group.argsort(kind="stable")], np.append(0, np.bincount(group).cumsum())
        x, after = features(data.inputs[part], data.taken[part]).astype(float), data.following[part]
        x_early = x * (data.step[part, None] < horizon - 1)
        x_after = features.spread_out(data.inputs[after], data.expected[after])
        x_after[after < 0] = 0.0
        for g, own in enumerate(map(slice, edges, edges[1:], strict=False)):
            place = slice(g * features.size, (g + 1) * features.size)
            every[place, place] += x[own].T @ x[own]
            early[place, place] += x[own].T @ x_early[own]
            onward[place] += x[own].T @ x_after[own]
            paid[place] += x[own].T @ data.reward[part[own], None]
    return sums


def pooled(
    features: Features,
    data: Transitions,
    fold: Array | None,
    horizon: int,
    gamma: float,
) -> Array:
    """Coefficients (step, model, group, feature): a model without each fold, or one of all rows."""
    size = features.size * features.groups
    rows = np.flatnonzero(data.step >= 0)
    if (most := int(_MOST_PRODUCTS / size**2)) < len(rows):
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    parts = [rows] if fold is None else [rows[fold[rows] == k] for k in range(fold.max() + 1)]
    sums = np.array([_sums(features, data, part, horizon) for part in parts])
    sums = sums if fold is None else sums.sum(axis=0) - sums
    gram, early, onward, paid = np.split(sums, [size, 2 * size, 3 * size], axis=2)
    penalty = _penalty(features)
    reward = np.linalg.solve(gram + penalty, paid)
    coefficients = np.empty((horizon, *reward.shape))
    coefficients[-1] = reward
    limit = np.abs(data.reward).max() * (gamma ** np.arange(horizon)).sum()
    # Off the logged states the recursion can run away. A larger penalty damps it.
    for damping in _DAMPINGS:
        inverse = gamma * np.linalg.inv(early + damping * penalty)
        for t in reversed(range(horizon - 1)):
            coefficients[t] = reward + inverse @ (onward @ coefficients[t + 1])
        mean_squares = (coefficients[0] * (gram @ coefficients[0])).sum(axis=(1, 2)) / len(rows)
        if (mean_squares <= 2 * limit**2).all():
            break
    return coefficients.reshape(horizon, len(parts), features.groups, features.size)


@kernel
def _accumulate(x: Array, y: Array, fold: Array, group: Array, gram: Array, moment: Array) -> None:
    """`gram` gets each fold's own x x', and `moment` each model's x y over the other folds."""
    for row in range(len(x)):
        values = x[row]
        for i in range(len(values)):
            line, value = gram[fold[row], group[row], i], values[i]
            for j in range(len(values)):
                line[j] += value * values[j]
        for k in range(y.shape[1]):
            line, value = moment[k, group[row]], (0.0 if k == fold[row] else y[row, k])
            for j in range(len(values)):
                line[j] += value * values[j]


def _fit_step(
    features: Features, data: Transitions, episodes: Episodes, rows: Array, y: Array
) -> Array:
    """Coefficients (model, group, feature) for the targets `y`, (row, model)."""
    fold = episodes.fold[rows]
    trains = fold[:, None] != np.arange(episodes.folds)
    level = y.sum(axis=0, where=trains) / np.maximum(trains.sum(axis=0), 1)
    gram = np.zeros((episodes.folds, features.groups, features.size, features.size))
    moment = np.zeros(gram.shape[:3])
    group = episodes.action[rows] if features.discrete else np.zeros(len(rows), np.int32)
    for block in features.blocks(len(rows)):
        x = features(data.inputs[rows[block]], data.taken[rows[block]]).astype(np.float64, "C")
        _accumulate(x, y[block] - level, fold[block], group[block], gram, moment)
    gram = gram.sum(axis=0) - gram + _RIDGE * np.eye(features.size)
    coefficients = np.linalg.solve(gram, moment[..., None])[..., 0]
    coefficients[:, :, 0] += level[:, None]  # the ridge pulls towards the mean, not towards 0
    return coefficients


def values_by_model(features: Features, data: Transitions, rows: Array, of_step: Array) -> Array:
    """V as (row, model), from one step's coefficients."""
    values = np.empty((len(rows), len(of_step)))
    for block in features.blocks(len(rows)):
        expected = data.expected[rows[block]]
        q = features(data.inputs[rows[block]], expected) @ of_step.swapaxes(1, 2)
        values[block] = np.einsum("kra,ra->rk", q, expected) if features.discrete else q[..., 0].T
    return values


def by_step(features: Features, data: Transitions, episodes: Episodes) -> Array:
    """Coefficients (step, model, group, feature), with a model without each fold."""
    steps = episodes.once(Episodes.rows_by_step)
    coefficients = np.empty((len(steps), episodes.folds, features.groups, features.size))
    least, most = episodes.reward.min(), episodes.reward.max()
    later: Array = np.empty((0, episodes.folds))
    low = high = 0.0
    for t, rows in reversed(list(enumerate(steps))):
        y = episodes.reward[rows, None].repeat(episodes.folds, axis=1)
        # No return can lie outside these bounds, and an extrapolation there would compound.
        y[data.following[rows] >= 0] += episodes.gamma * later.clip(low, high)
        coefficients[t] = _fit_step(features, data, episodes, rows, y)
        later = values_by_model(features, data, rows, coefficients[t])
        low, high = min(0.0, episodes.gamma * low) + least, max(0.0, episodes.gamma * high) + most
    return coefficients
