"""A probability for each discrete action."""

import functools

import numpy as np

from basicgym_cli.core.distribution import Distribution, Draw, Family
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise


@kernel
def _sample(weights: Array, total: Array, u: Array, action: Array, pscore: Array) -> None:
    """The last possible action whose predecessors' probabilities sum to at most u.

    The probabilities are weights / total. `action` comes in as -1.
    """
    for a in range(len(weights)):
        row = weights[a]
        for lane in range(len(u)):
            action[lane] += u[lane] >= 0
            u[lane] -= row[lane] / total[lane]
    for lane in range(len(u)):
        for a in range(action[lane], -1, -1):
            action[lane], pscore[lane] = a, weights[a, lane] / total[lane]
            if pscore[lane] > 0:
                break


def _draw(weights: Array, total: Array, noise: Noise) -> Draw:
    u = noise.uniform(streams.ACTION, 1)[0]
    action, pscore = np.full(len(u), -1, np.int32), np.empty(len(u))
    _sample(weights, total, u, action, pscore)
    return Draw(action, pscore)


@kernel
def _look_up(probs: Array, action: Array, pscore: Array) -> None:
    for lane in range(len(action)):
        pscore[lane] = probs[np.uint32(action[lane]), lane]


def categorical_family(every_action: bool) -> Family:
    """`every_action`: each legal action is possible in every state."""
    return Family("categorical", "all" if every_action else "some", ("probs",))


class Categorical(Distribution):
    """`probs` is float64 (action, lane). A subclass may sample without computing it."""

    def __init__(self, probs: Array) -> None:
        self.probs = probs

    def sample(self, noise: Noise) -> Draw:
        return _draw(self.probs, np.ones(self.probs.shape[1]), noise)

    def prob(self, action: Array) -> Array:
        pscore = np.empty(len(action))
        _look_up(self.probs, action, pscore)
        return pscore

    def moments(self) -> tuple[Array, Array]:
        return self.probs, self.probs

    def parameters(self) -> dict[str, Array]:
        return {"probs": self.probs}


class Proportional(Categorical):
    """Probabilities in proportion to `weights`, whose sum in each lane is `total`."""

    def __init__(self, weights: Array, total: Array) -> None:
        self._weights, self._total = weights, total

    @functools.cached_property
    def probs(self) -> Array:  # type: ignore[override]
        return self._weights / self._total

    def sample(self, noise: Noise) -> Draw:
        return _draw(self._weights, self._total, noise)


def confined(probs: Array, mask: Array | None) -> Categorical:
    """`probs` given that the action is legal. If no legal one has any, they share it evenly."""
    if mask is None:
        return Categorical(probs)
    kept = probs * mask
    kept = np.where(kept.any(axis=0), kept, mask)
    # `sum` adds in another order when there is one lane, and the last bit would differ.
    return Categorical(np.ascontiguousarray(kept / kept.cumsum(axis=0)[-1]))
