"""A Q that is linear in fixed features, with its own coefficients at each step."""

from dataclasses import dataclass

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models.contract import QValues, Uncertainty
from basicgym_cli.ope.observations import Encoder

_BLOCK_VALUES = 1 << 18
_MOST_WITH_WAVES = 32
_LIMIT = 6  # in standard deviations; a polynomial must not be followed far out


class ActionCoder:
    """Actions as features: one-hot, or standardised and followed by their squares.

    Q is linear in these, so its mean under a policy is Q at their mean.
    """

    def __init__(self, sample: Episodes) -> None:
        self.actions: Actions = sample.dataset.actions
        if not self.actions.discrete:
            executed = self._executed(sample.action)
            self._shift, self._scale = executed.mean(axis=0), np.maximum(executed.std(axis=0), 1e-6)

    def _executed(self, action: Array) -> Array:
        return np.clip(action, self.actions.low, self.actions.high)

    def _scaled(self, mean: Array, square: Array) -> Array:
        shift, scale = self._shift, self._scale
        parts = [(mean - shift) / scale, (square - 2 * shift * mean + shift**2) / scale**2 - 1]
        return np.hstack(parts, dtype=np.float32)

    def taken(self, action: Array) -> Array:
        """`action` has rows first, as does the result."""
        if self.actions.discrete:
            return (action[:, None] == np.arange(self.actions.size)).astype(np.float32)
        executed = self._executed(action)
        return self._scaled(executed, executed**2)

    def expected(self, distribution: Distribution) -> Array:
        mean, square = distribution.moments()
        return mean.T if self.actions.discrete else self._scaled(mean.T, square.T)


class Features:
    """The observation and, as far as `room` allows, its squares, products and some cosines.

    Each discrete action is a group with its own coefficients for `size` features. Continuous
    actions are one group, and enter the features up to their squares.
    """

    def __init__(self, encoder: Encoder, coder: ActionCoder, room: float, waves: bool) -> None:
        self.encoder, self.coder, self.discrete = encoder, coder, coder.actions.discrete
        self.groups = coder.actions.size if self.discrete else 1
        d, m = encoder.size, 0 if self.discrete else coder.actions.size
        optional = {
            "by action": d * m,
            "squares": d,
            "action products": m * (m - 1) // 2,
            "products": d * (d - 1) // 2,
        }
        self.size, self._terms = 1 + d + 2 * m, set()
        for name, count in optional.items():
            if count and self.size + count <= room / self.groups:
                self.size += count
                self._terms.add(name)
        spare = int(min(room / self.groups, _MOST_WITH_WAVES)) - self.size
        count = max(spare, 0) if waves and d else 0
        generator = np.random.default_rng(0)
        self._frequencies = generator.standard_normal((count, d), np.float32) * 2 / max(d, 1) ** 0.5
        self._phases = generator.uniform(0, 2 * np.pi, (count, 1)).astype(np.float32)
        self.size += count

    def __call__(self, inputs: Array, code: Array) -> Array:
        """(row, size), from encoded observations and actions. The first feature is 1."""
        s, terms = np.ascontiguousarray(inputs.T).clip(-_LIMIT, _LIMIT), self._terms
        parts = [np.ones((1, len(inputs)), np.float32), s]
        parts.append(np.cos(self._frequencies @ s + self._phases))
        if "squares" in terms:
            parts.append(s * s - 1)
        if "products" in terms:
            parts.append(_products(s))
        if not self.discrete:
            parts.append(code.T)
            a = np.ascontiguousarray(code.T[: code.shape[1] // 2])
            if "by action" in terms:
                parts.append((s[:, None] * a).reshape(-1, len(inputs)))
            if "action products" in terms:
                parts.append(_products(a))
        return np.concatenate(parts).T

    def spread_out(self, inputs: Array, code: Array) -> Array:
        """(row, groups x size), whose product with the flattened coefficients is Q or its mean."""
        x = self(inputs, code).astype(np.float64, "C")
        return (code[:, :, None] * x[:, None]).reshape(len(x), -1) if self.discrete else x

    def blocks(self, rows: int) -> list[slice]:
        size = max(64, _BLOCK_VALUES // (self.size + self.groups))
        return [slice(start, start + size) for start in range(0, rows, size)]


def _products(values: Array) -> Array:
    i, j = np.triu_indices(len(values), 1)
    return values[i] * values[j]


@kernel
def _predict(x: Array, coefficients: Array, step: Array, model: Array, out: Array) -> None:
    for row in range(len(x)):
        own = coefficients[min(step[row], len(coefficients) - 1), model[row]]
        for group in range(out.shape[1]):
            total = 0.0
            for feature in range(x.shape[1]):
                total += x[row, feature] * own[group, feature]
            out[row, group] = total


def predict(
    features: Features, coefficients: Array, inputs: Array, code: Array, step: Array, model: Array
) -> Array:
    """(row, group). Steps past the last that has coefficients take that one's."""
    out = np.empty((len(inputs), features.groups))
    for part in features.blocks(len(inputs)):
        _predict(
            features(inputs[part], code[part]), coefficients, step[part], model[part], out[part]
        )
    return out


@dataclass
class LinearQ:
    """`coefficients` is (step, model, group, feature). Model k is for the episodes k mod models."""

    target: str
    features: Features
    coefficients: Array
    uncertainty: Uncertainty

    def values(self, episodes: Episodes) -> QValues:
        features, coder = self.features, self.features.coder
        inputs, model = features.encoder.of(episodes), episodes.episode % self.coefficients.shape[1]
        expected = coder.expected(episodes.distribution(self.target))

        def at(code: Array) -> Array:
            return predict(features, self.coefficients, inputs, code, episodes.step, model)

        if features.discrete:
            return QValues.discrete(at(expected), episodes.action, expected, self.uncertainty)
        q, v = at(coder.taken(episodes.action)), at(expected)
        return QValues(q[:, 0], v[:, 0], None, self.uncertainty)
