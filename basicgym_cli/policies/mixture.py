"""One of several policies for each episode."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import BatchEnv, Carry, Inputs, Policy
from basicgym_cli.core.distribution import Distribution, Family, Support
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.core.params import Deviation, key, listed
from basicgym_cli.core.spaces import NULL
from basicgym_cli.core.spaces import Field as ColumnField
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.distributions.mixture import Mixture
from basicgym_cli.policies.params import AnyPolicy, PolicyParams, Rewrite
from basicgym_cli.usercode.loader import Loader

_NEGLIGIBLE = 1e-200  # as a member's weight. Subnormal numbers are slow


class MixtureParams(PolicyParams):
    """Each episode is run by one member, drawn at its start."""

    of: Annotated[dict[str, AnyPolicy], Field(min_length=1, max_length=limits.MEMBERS)] = key(
        "The members: policies, by name."
    )
    weights: Annotated[list[Deviation], BeforeValidator(listed)] | None = key(
        "Each member's share of the episodes, in their order or by name; equal if absent.", None
    )

    @model_validator(mode="before")
    @classmethod
    def _order_weights(cls, data: Any) -> Any:
        members, weights = data.get("of"), data.get("weights")
        if not isinstance(members, dict):
            return data
        if isinstance(weights, dict):
            if weights.keys() != members.keys():
                raise ConfigError(f"must name each of {', '.join(map(str, members))}", "weights")
            data = data | {"weights": [weights[name] for name in members]}
        return data | {"of": {str(name): policy for name, policy in members.items()}}

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if self.weights is not None and (len(self.weights) != len(self.of) or 0 in self.weights):
            raise ConfigError(f"must be {len(self.of)} numbers above 0, one per member", "weights")
        for name, member in self.of.items():
            if isinstance(member, MixtureParams):
                raise ConfigError("a member cannot be a mixture; list its members here", "of", name)
        return self

    def rewritten(self, rewrite: Rewrite, *at: str) -> PolicyParams:
        of = {name: member.rewritten(rewrite, *at, "of", name) for name, member in self.of.items()}
        return self.model_copy(update={"of": of})

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        members = []
        for name, params in self.of.items():
            with under("of", name):
                members.append(params.build(env, loader))
        weights = self.weights or [1.0] * len(members)
        return _PerEpisode(list(self.of), members, np.array(weights) / math.fsum(weights))


def _joint_support(families: tuple[Family, ...]) -> Support:
    """What one member can do, the mixture can."""
    supports = {family.support if family.has_pscore else "mixed" for family in families}
    order: tuple[Support, ...] = ("mixed", "unbounded", "all", "some")
    return next(support for support in order if support in supports)


class _PerEpisode(Policy):
    """Its pscore is given the episode so far, by Bayes' rule over the members.

    So the product over an episode is the weighted sum of the members' products: the balance
    heuristic of Veach and Guibas (1995). The carry is the acting member, the members' weights
    given the past, and their own carries.
    """

    def __init__(self, names: list[str], members: list[Policy], weights: Array) -> None:
        self._members, self._weights, self.parts = members, weights, tuple(members)
        families = self.member_families
        self.family = Family(
            "categorical" if families[0].name == "categorical" else "mixture",
            _joint_support(families),
            families[0].parameters[:1],
            markov=False,
            members=tuple(names),
        )
        self.extra_fields = (
            ColumnField("member", (), "int32"),
            ColumnField("member_pscore", (), "float64" if self.family.has_pscore else NULL),
        )

    @property
    def members(self) -> tuple[tuple[Policy, float], ...]:
        return tuple(zip(self._members, map(float, self._weights), strict=True))

    def start(self, noise: Noise) -> Carry:
        u = noise.uniform(streams.MEMBER, 1)[0]
        acting = np.cumsum(self._weights)[:-1].searchsorted(u, "right").astype(np.int32)
        weights = self._weights[:, None].repeat(len(u), axis=1)
        return acting, weights, tuple(member.start(noise) for member in self._members)

    def distribution(self, inputs: Inputs) -> Distribution:
        acting, weights, carries = inputs.carry
        own = zip(self._members, carries, strict=True)
        parts = [member.distribution(inputs._replace(carry=carry)) for member, carry in own]
        return Mixture(parts, weights, acting, self.family.has_pscore)

    def remember(self, carry: Carry, used: Distribution, action: Array, reward: Array) -> None:
        assert isinstance(used, Mixture)
        _, weights, carries = carry
        if self.family.has_pscore:
            weights[:] = used.posterior(action)
            weights[weights < _NEGLIGIBLE] = 0.0
        for member, own, part in zip(self._members, carries, used.members, strict=True):
            member.remember(own, part, action, reward)
