"""What the models say of each logged row, for estimators outside this package."""

import functools

from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimators.contract import Steps
from basicgym_cli.ope.models.choice import fit


class Fitted:
    """A target's cross-fitted values, one per row: no row's episode helped to fit its own."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    @functools.cached_property
    def q(self) -> Array:
        """The discounted return to expect from the logged action, if the target acts after it."""
        return self._steps.values.q

    @functools.cached_property
    def v(self) -> Array:
        """The mean of Q over the target's actions."""
        return self._steps.values.v

    @functools.cached_property
    def all_actions(self) -> Array | None:
        """Q as (row, action). None if actions are continuous."""
        return self._steps.values.all_actions


def fitted(dataset: Reader, targets: list[str]) -> dict[str, Fitted]:
    """By target. The targets share what can be fitted once."""
    if dataset.n_episodes < 2:
        raise UsageError("cross-fitting Q needs at least two episodes")
    episodes, model = Episodes(dataset), fit(dataset)
    return {target: Fitted(Steps(episodes, target, model)) for target in targets}
