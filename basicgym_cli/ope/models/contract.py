"""What a model of Q is, and what it says of logged rows."""

from typing import NamedTuple, Protocol

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.intervals import jackknife_variance

_LEAST_HORIZON = 1000


class Uncertainty(NamedTuple):
    """How far the mean of V_0 may be off."""

    variance: float
    freedom: int
    shared: bool  # one fit serves every chunk, so the chunks' errors do not average out
    doubt: str | None = None  # why even this variance is not to be trusted


class QValues(NamedTuple):
    """Per row, from a model that was fitted without the row's episode."""

    q: Array  # of the logged action
    v: Array  # its mean under the target
    all_actions: Array | None  # (row, action), when discrete
    uncertainty: Uncertainty

    @classmethod
    def discrete(
        cls, all_actions: Array, action: Array, probs: Array, uncertainty: Uncertainty
    ) -> QValues:
        taken = all_actions[np.arange(len(action)), action]
        return cls(taken, np.einsum("ra,ra->r", all_actions, probs), all_actions, uncertainty)


class QModel(Protocol):
    """One target's Q."""

    def values(self, episodes: Episodes) -> QValues:
        """Its values on a chunk of the dataset that it was fitted to."""


def jackknifed(start_values: Array) -> tuple[float, int]:
    """The variance of the mean of V_0, and its degrees of freedom, from V_0 as (episode, model).

    The models that each leave out a fold are a jackknife, so the error of the fit is included.
    """
    episodes, models = start_values.shape
    own = np.arange(episodes)[:, None] % models == np.arange(models)
    return jackknife_variance(start_values.mean(axis=0, where=~own)), models - 1


def horizon(sample: Episodes) -> int:
    """The step at which a model ends every episode."""
    metadata = sample.dataset.metadata
    longest = int(metadata.summary.length.max)
    # Many episodes of exactly the greatest length show a deadline that the env keeps itself.
    at_longest = np.count_nonzero(sample.lengths == longest)
    is_known = metadata.tabular and metadata.horizon
    if not is_known and at_longest > max(1, len(sample.lengths) // 20):
        return longest
    # The logs say nothing of steps far past their longest episode, and each would cost time.
    reach = max(_LEAST_HORIZON, 2 * longest)
    return min(metadata.horizon or reach, reach)
