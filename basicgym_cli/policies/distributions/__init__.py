"""The distribution types. Acting, scoring, the estimators and the converters all use these."""

from collections.abc import Callable, Mapping

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Distribution, Family
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.distributions.categorical import Categorical
from basicgym_cli.policies.distributions.learned import LearnedNormal, SquashedNormal
from basicgym_cli.policies.distributions.normal import Normal, TruncatedNormal
from basicgym_cli.policies.distributions.simple import Point, UniformBox

# Each takes the action space, the family's `sigma` or `bounds`, and its parameters, as keywords.
FAMILIES: dict[str, Callable[..., Distribution]] = {
    "categorical": lambda actions, probs: Categorical(probs),
    "point": lambda actions, center: Point(center),
    "uniform": lambda actions, center: UniformBox(actions, center.shape[1]),
    "normal": Normal,
    "truncated_normal": TruncatedNormal,
    "learned_normal": lambda center, **given: LearnedNormal(**given),
    "squashed_normal": lambda center, **given: SquashedNormal(**given),
}


def restore(family: Family, actions: Actions, parameters: Mapping[str, Array]) -> Distribution:
    """The distributions whose `parameters()` these are."""
    given = {name: np.ascontiguousarray(values) for name, values in parameters.items()}
    if family.sigma is not None:
        given["sigma"] = np.full(actions.size, family.sigma)
    if family.bounds is not None:
        given["bounds"] = np.array(family.bounds)
    return FAMILIES[family.name](actions=actions, **given)
