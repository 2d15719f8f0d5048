"""Q for any other env: a ridge regression per step, from the last step back to the first.

The features are the standardised observation and, as far as the number of episodes allows, its
squares and products. Discrete actions each get their own coefficients. Continuous ones enter up to
their squares, so that the mean under the target follows exactly from two moments.
"""

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.ope.action_moments import action_moments
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models.contract import Folds, QValues, uncertainty

_MOST_INPUTS = 64  # larger observations are projected down to this
_MOST_FEATURES = 150
_EPISODES_PER_FEATURE = 10
_RIDGE = 1.0
_BLOCK_VALUES = 1 << 20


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


def _standardised(values: Array) -> Array:
    values = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    spread = values.std(axis=0)
    varies = spread > 1e-9 * np.abs(values).max(axis=0)
    return np.clip((values - values.mean(axis=0))[:, varies] / spread[varies], -6, 6)


def _products(values: Array) -> Array:
    i, j = np.triu_indices(values.shape[1], 1)
    return values[:, i] * values[:, j]


class RegressionModel:
    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self._folds = episodes, Folds(episodes)
        self._actions = actions = episodes.dataset.actions
        inputs = features.vector(episodes.dataset.obs_fields, episodes.obs)
        if inputs.shape[1] > _MOST_INPUTS:
            inputs = inputs @ np.random.default_rng(0).standard_normal(
                (inputs.shape[1], _MOST_INPUTS), np.float32
            )
        self._inputs = _standardised(inputs)
        self._groups = actions.size if actions.discrete else 1
        self._reward_range = episodes.reward.min(), episodes.reward.max()
        room = min(_MOST_FEATURES, len(episodes.lengths) / (_EPISODES_PER_FEATURE * self._groups))
        d, m = self._inputs.shape[1], 0 if actions.discrete else actions.size
        optional = {
            "by action": d * m,
            "squares": d,
            "action products": m * (m - 1) // 2,
            "products": d * (d - 1) // 2,
        }
        self._size, self._terms = 1 + d + 2 * m, set()
        for name, count in optional.items():
            if count and self._size + count <= room:
                self._size += count
                self._terms.add(name)
        if not actions.discrete:
            executed = actions.clip(episodes.action.T).T.astype(np.float64)
            self._shift, self._scale = executed.mean(axis=0), np.maximum(executed.std(axis=0), 1e-6)
            self._logged = self._scaled(executed, executed**2)

    def _scaled(self, mean: Array, square: Array) -> tuple[Array, Array]:
        shift, scale = self._shift, self._scale
        return (mean - shift) / scale, (square - 2 * shift * mean + shift**2) / scale**2

    def _features(self, rows: Array, moments: tuple[Array, Array] | None) -> Array:
        s, terms = self._inputs[rows], self._terms
        parts = [np.ones((len(rows), 1)), s]
        parts += [s * s - 1] if "squares" in terms else []
        parts += [_products(s)] if "products" in terms else []
        if moments:
            a = moments[0][rows]
            parts += [a, moments[1][rows] - 1]
            parts += (
                [(s[:, :, None] * a[:, None, :]).reshape(len(rows), -1)]
                if "by action" in terms
                else []
            )
            parts += [_products(a)] if "action products" in terms else []
        return np.ascontiguousarray(np.hstack(parts))

    def _blocks(self, count: int) -> list[slice]:
        size = max(1, _BLOCK_VALUES // (self._size + self._groups * self._folds.count))
        return [slice(start, start + size) for start in range(0, count, size)]

    def _fit(self, rows: Array, y: Array) -> Array:
        """Coefficients (model, action or 1, feature) for the targets `y`, (row, model)."""
        discrete, count, fold = self._actions.discrete, self._folds.count, self._folds.of_row[rows]
        trains = fold[:, None] != np.arange(count)
        level = y.sum(axis=0, where=trains) / np.maximum(trains.sum(axis=0), 1)
        gram = np.zeros((count, self._groups, self._size, self._size))
        moment = np.zeros(gram.shape[:3])
        group = self._episodes.action[rows] if discrete else np.zeros(len(rows), np.int32)
        for block in self._blocks(len(rows)):
            x = self._features(rows[block], None if discrete else self._logged)
            _accumulate(x, y[block] - level, fold[block], group[block], gram, moment)
        gram = gram.sum(axis=0) - gram + _RIDGE * np.eye(self._size)
        coefficients = np.linalg.solve(gram, moment[..., None])[..., 0]
        coefficients[:, :, 0] += level[:, None]  # the ridge pulls towards the mean, not towards 0
        return coefficients

    def values(self, target: str) -> QValues:
        episodes, folds, discrete = self._episodes, self._folds, self._actions.discrete
        moments = None
        if discrete:
            (probs,) = episodes.read([f"probs_{target}"])
        else:
            (center,) = episodes.read([f"center_{target}"])
            policy = episodes.dataset.manifest["config"]["targets"][target]
            moments = self._scaled(*action_moments(policy, center, self._actions))
        own, q = np.empty((len(episodes.step), self._groups)), np.empty(len(episodes.step))
        later: Array = np.empty((0, folds.count))
        later_rows: Array = np.empty(0, np.int64)
        low = high = 0.0
        for t in reversed(range(episodes.lengths.max())):
            rows = folds.rows_at(t)
            y = episodes.reward[rows, None].repeat(folds.count, axis=1)
            # No return can lie outside these bounds, and an extrapolation there would compound.
            y[rows.searchsorted(later_rows - 1)] += episodes.gamma * later.clip(low, high)
            coefficients = self._fit(rows, y)
            later, later_rows = np.empty_like(y), rows
            for block in self._blocks(len(rows)):
                part, fold = rows[block], folds.of_row[rows[block]]
                by_model = (
                    self._features(part, moments) @ coefficients.reshape(-1, self._size).T
                ).reshape(len(part), folds.count, -1)
                own[part] = by_model[np.arange(len(part)), fold]
                later[block] = (
                    np.einsum("rka,ra->rk", by_model, probs[part])
                    if discrete
                    else by_model[:, :, 0]
                )
                if not discrete:
                    q[part] = np.einsum(
                        "rf,rf->r", self._features(part, self._logged), coefficients[fold, 0]
                    )
            low = min(0.0, episodes.gamma * low) + self._reward_range[0]
            high = max(0.0, episodes.gamma * high) + self._reward_range[1]
        if discrete:
            return QValues.discrete(own, episodes.action, probs, later)
        return QValues(q, own[:, 0], None, uncertainty(later))
