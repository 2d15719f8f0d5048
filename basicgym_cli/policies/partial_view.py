"""`hide`: the part of an observation that is logged, and targets that see that part alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from gymnasium import Space, spaces

from basicgym_cli.core.contracts import (
    Base,
    BatchEnv,
    Carry,
    Component,
    Inputs,
    Policy,
    Start,
    Step,
)
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.errors import ConfigError, UsageError, nearest
from basicgym_cli.core.spaces import children, leaves
from basicgym_cli.core.types import Observation, Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise


def _kept(names: Sequence[Any], hide: Sequence[int | str]) -> list[Any]:
    """Those of a space's keys, or of its components' numbers, that are not hidden."""
    known = [str(name) for name in names]
    for name in map(str, hide):
        if name not in known:
            allowed = (
                f"They are 0 to {len(names) - 1}"
                if isinstance(names, range)
                else nearest(name, known)
            )
            raise ConfigError(f"the observation has no component {name!r}. {allowed}", "hide")
    hidden = set(map(str, hide))
    if len(hidden) == len(names):
        raise ConfigError("this would leave nothing of the observation", "hide")
    return [name for name in names if str(name) not in hidden]


def _vector_without(space: Any, kept: list[int]) -> Space[Any]:
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(
            space.nvec[kept], np.dtype(space.dtype).name, start=space.start[kept]
        )
    if isinstance(space, spaces.Box):
        return spaces.Box(space.low[kept], space.high[kept], dtype=cast(Any, space.dtype))
    return spaces.MultiBinary(len(kept))


class PartialView(BatchEnv):
    """An env as the log shows it. Its expert still sees everything."""

    def __init__(self, env: BatchEnv, hide: Sequence[int | str]) -> None:
        self._env, self.parts = env, (env,)
        space, parts = env.spec.observation_space, children(env.spec.observation_space)
        self._fields: list[int] = [0]  # those that are kept, and then the components of each
        self._components: list[int] | slice = slice(None)
        if parts is not None:
            by_key = dict(parts)
            kept = _kept(list(by_key), hide)
            self._fields = [i for i, (path, _) in enumerate(leaves(space)) if path[0] in kept]
            pairs = [(key, by_key[key]) for key in kept]
            is_dict = isinstance(space, spaces.Dict)
            space = spaces.Dict(pairs) if is_dict else spaces.Tuple(part for _, part in pairs)
        elif len(space.shape or ()) == 1:
            self._components = _kept(range(env.spec.fields[0].size), hide)
            space = _vector_without(space, self._components)
        else:
            raise ConfigError(
                f"only a vector, a Dict or a Tuple has components, and the observation is {space}. "
                "The wrapper FlattenObservation makes a vector of it",
                "hide",
            )
        self.spec = replace(env.spec, observation_space=space, mdp=None, track=None)

    def shown(self, obs: Observation) -> Observation:
        return tuple(obs[field][self._components] for field in self._fields)

    def logged(self, rows: Rows) -> Rows:
        """Rows of the env inside, with both observations cut down and named anew."""
        rows = dict(rows)
        for prefix in ("", "next_"):
            whole = tuple(rows.pop(prefix + field.name) for field in self._env.spec.fields)
            names = (prefix + field.name for field in self.spec.fields)
            rows.update(zip(names, self.shown(whole), strict=True))
        return rows

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        first = self._env.reset(noise, start)
        return first._replace(obs=self.shown(first.obs))

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        step = self._env.step(state, action, noise)
        return step._replace(obs=self.shown(step.obs))

    def expert(self) -> Base:
        return _SeesAll(self._env.expert())


class _SeesAll(Base):
    def __init__(self, base: Base) -> None:
        self._base, self.parts = base, (base,)

    def _whole(self, inputs: Inputs) -> Inputs:
        if inputs.whole_obs is None:
            raise UsageError(
                "the expert sees what `hide` leaves out of the log, so it cannot act on logged "
                "observations alone. To score it on the logged rows, pass the config that made them"
            )
        return inputs._replace(obs=inputs.whole_obs)

    def center(self, inputs: Inputs) -> Array:
        return self._base.center(self._whole(inputs))

    def scores(self, inputs: Inputs) -> Array:
        return self._base.scores(self._whole(inputs))

    def best(self, inputs: Inputs) -> Array:
        return self._base.best(self._whole(inputs))


def sees_hidden(component: Component) -> bool:
    """Whether a target is built on the expert."""
    return isinstance(component, _SeesAll) or any(map(sees_hidden, component.parts))


class SeesLogged(Policy):
    """Lets `policy`, which was built for a partial view, act in the whole env."""

    def __init__(self, policy: Policy, view: PartialView) -> None:
        self.policy, self._view, self.parts, self.family = policy, view, (policy,), policy.family

    @property
    def members(self) -> tuple[tuple[Policy, float], ...]:
        return tuple((SeesLogged(one, self._view), share) for one, share in self.policy.members)

    def distribution(self, inputs: Inputs) -> Distribution:
        shown = tuple(map(np.ascontiguousarray, self._view.shown(inputs.obs)))
        return self.policy.distribution(inputs._replace(obs=shown, whole_obs=inputs.obs))

    def start(self, noise: Noise) -> Carry:
        return self.policy.start(noise)

    def remember(self, carry: Carry, used: Distribution, action: Array, reward: Array) -> None:
        self.policy.remember(carry, used, action, reward)
