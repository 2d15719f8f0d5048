"""A probability for each discrete action."""

import numpy as np

from basicgym_cli.core.distribution import Distribution, Draw, Family
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.noise import Noise


@kernel
def _sample(probs: Array, u: Array, action: Array, pscore: Array) -> None:
    """The last possible action whose predecessors' probabilities sum to at most u."""
    for a in range(len(probs)):
        for lane in range(len(u)):
            taken = (probs[a, lane] > 0) & (u[lane] >= 0)
            action[lane] = a if taken else action[lane]
            pscore[lane] = probs[a, lane] if taken else pscore[lane]
            u[lane] -= probs[a, lane]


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
        u = noise.uniform(streams.ACTION, 1)[0]
        action, pscore = np.zeros(len(u), np.int32), np.zeros(len(u))
        _sample(self.probs, u, action, pscore)
        return Draw(action, pscore)

    def prob(self, action: Array) -> Array:
        pscore = np.empty(len(action))
        _look_up(self.probs, action, pscore)
        return pscore

    def moments(self) -> tuple[Array, Array]:
        return self.probs, self.probs

    def parameters(self) -> dict[str, Array]:
        return {"probs": self.probs}


def confined(probs: Array, mask: Array | None) -> Categorical:
    """`probs` given that the action is legal. If no legal one has any, they share it evenly."""
    if mask is None:
        return Categorical(probs)
    kept = probs * mask
    kept = np.where(kept.any(axis=0), kept, mask)
    # `sum` adds in another order when there is one lane, and the last bit would differ.
    return Categorical(np.ascontiguousarray(kept / kept.cumsum(axis=0)[-1]))
