"""A dataset's policy, to be asked about any observations."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from basicgym_cli.core.contracts import Inputs
from basicgym_cli.core.distribution import Distribution
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.spaces import Field, leaves
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.task import running
from basicgym_cli.rollout.loop import begin_batch
from basicgym_cli.usercode.seeding import keeping_globals
from basicgym_cli.workflows.late_targets import Attached


def _part(obs: Any, path: tuple[Any, ...], field: Field) -> Array:
    """One field of the observations, from the space's own nesting or by `to_numpy`'s names."""
    try:
        if isinstance(obs, dict) and field.name in obs:
            path = (field.name,)
        for key in path:
            obs = obs[key]
        values = np.asarray(obs, np.float64 if field.categories else field.dtype)
    except KeyError, IndexError, TypeError, ValueError:
        raise UsageError(f"the observations hold no numbers for {field.name}") from None
    if field.categories:
        span = field.categories
        if not ((values >= span.start) & (values < span.stop) & (values % 1 == 0)).all():
            raise UsageError(f"{field.name} must be whole numbers from {span[0]} to {span[-1]}")
    if values.shape[max(values.ndim - len(field.shape), 0) :] != field.shape:
        raise UsageError(f"{field.name} must end in the shape {field.shape}, not {values.shape}")
    return values.astype(field.dtype)


class DatasetPolicy:
    """A policy, from `Dataset.policy`.

    Each method takes one observation, or any array of them, as `to_numpy` gives them.
    On an env with action masks, pass each observation's `mask` as well.
    """

    def __init__(self, name: str, known: Attached) -> None:
        setup, self._mask = known.setup(name), known.mask
        if not setup.policies[name].family.markov:
            raise UsageError(
                f"the policy {name} has a memory, so an observation alone does not settle its "
                f"action; the dataset's columns hold its probabilities on the logged episodes"
            )
        self.name, self._setup = name, setup
        self._spec = setup.env.spec if name == "behavior" else setup.logged_spec
        self._policy = setup.on_logged(name)

    def __repr__(self) -> str:
        return f"<policy {self.name}: {self._policy.family.name}>"

    def _inputs(self, obs: Any, mask: ArrayLike | None) -> tuple[Inputs, tuple[int, ...]]:
        spec = self._spec
        paths = [path for path, _ in leaves(spec.observation_space)]
        parts = [(f, _part(obs, path, f)) for path, f in zip(paths, spec.fields, strict=True)]
        shapes = {values.shape[: values.ndim - len(field.shape)] for field, values in parts}
        if len(shapes) > 1:
            raise UsageError("the parts of the observations differ in number")
        (shape,) = shapes
        if spec.masked != (mask is not None):
            raise UsageError(
                f"this env has {'action masks; pass `mask`' if spec.masked else 'no masks'}"
            )
        legal = None if mask is None else self._by_lane("mask", mask, shape, bool)
        if legal is not None and not legal.any(axis=0).all():
            raise UsageError("a mask must leave at least one action")
        columns = (np.ascontiguousarray(values.reshape(-1, f.size).T) for f, values in parts)
        return Inputs(tuple(columns), legal), shape

    def _by_lane(self, what: str, values: ArrayLike, shape: tuple[int, ...], dtype: Any) -> Array:
        wanted = (*shape, self._spec.actions.size)
        if np.shape(values) != wanted:
            raise UsageError(f"{what} must have the shape {wanted}, not {np.shape(values)}")
        return np.ascontiguousarray(np.reshape(values, (-1, wanted[-1])).T, dtype)

    @contextmanager
    def _at(self, inputs: Inputs) -> Iterator[Distribution]:
        policy = self._policy
        with self._mask.on_errors(), keeping_globals(), running(self._setup):
            if not policy.mode.batch_invariant:
                begin_batch(Noise(None, np.zeros(1, np.int64)), policy)
            yield policy.distribution(inputs)

    def probs(self, obs: Any, mask: ArrayLike | None = None) -> Array:
        """The probability of each discrete action, in the last axis."""
        if not self._spec.actions.discrete:
            raise UsageError("continuous actions have a density; use log_prob(obs, action)")
        inputs, shape = self._inputs(obs, mask)
        with self._at(inputs) as distribution:
            return distribution.parameters()["probs"].T.reshape(*shape, self._spec.actions.size)

    def log_prob(self, obs: Any, action: ArrayLike, mask: ArrayLike | None = None) -> Array:
        """The log of the pscore that each action would be logged with."""
        actions, (inputs, shape) = self._spec.actions, self._inputs(obs, mask)
        if not self._policy.family.has_pscore:
            raise UsageError(f"{self.name} is deterministic, so it has no density; use sample(obs)")
        if not actions.discrete:
            taken = self._by_lane("action", action, shape, np.float32)
        elif np.shape(action) in ((), shape) and np.isin(action, range(actions.size)).all():
            taken = np.broadcast_to(action, shape).astype(np.int32).ravel()
        else:
            raise UsageError(f"give an action from 0 to {actions.size - 1} for each observation")
        with self._at(inputs) as distribution:
            return distribution.log_prob(taken).reshape(shape)

    def sample(
        self, obs: Any, seed: int | np.random.Generator | None = None, mask: ArrayLike | None = None
    ) -> Array:
        """An action for each observation, as a dataset would log it."""
        inputs, shape = self._inputs(obs, mask)
        noise = Noise(int(np.random.default_rng(seed).integers(2**63)), np.arange(inputs.lanes))
        with self._at(inputs) as distribution:
            action = distribution.sample(noise).action
        return action.T.reshape((*shape, *self._spec.actions.field.shape))
