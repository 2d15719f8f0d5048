"""What all trained models share: their outputs as scores, actions or a normal, and the checks."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, UserCodeError
from basicgym_cli.core.run_mode import ON_ARRAYS, RunMode
from basicgym_cli.core.spaces import leaves
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.distributions.learned import squashed
from basicgym_cli.usercode.results import finite, refuse_where

# A model's outputs, each (value, lane): scores; or a mean action, then any standard deviation.
Forward = Callable[[Inputs], Sequence[Array]]

Q_VALUES = "gives Q values, which are no distribution; use softmax or epsilon_greedy"
ONE_CHOICE = "gives one action, not a distribution; use greedy or epsilon_greedy"
ONE_ACTION = "gives one action, not a distribution; use greedy, gaussian or truncated_gaussian"
_PROBES = 8


class Model(Base):
    """A base around a model's `forward`. `no_sample` says why it has no distribution, if so."""

    def __init__(
        self,
        name: str,
        actions: Actions,
        forward: Forward,
        mode: RunMode = ON_ARRAYS,
        *,
        squash: tuple[Array, Array] | None = None,
        no_sample: str | None = None,
    ) -> None:
        self.name, self.actions, self.forward = name, actions, forward
        self.own_mode, self.n_actions, self.squash = mode, actions.size, squash
        self.no_sample = no_sample and f"{name} {no_sample}"

    def _checked(self, values: Array) -> Array:
        return finite(self.name, values.T).T

    def scores(self, inputs: Inputs) -> Array:
        return np.array(self._checked(self.forward(inputs)[0]), np.float64, order="C")

    def center(self, inputs: Inputs) -> Array:
        mean = self._checked(self.forward(inputs)[0])
        return self.actions.clip(mean if self.squash is None else squashed(mean, *self.squash))

    def normal(self, inputs: Inputs) -> tuple[Array, Array]:
        mean, *rest = map(self._checked, self.forward(inputs))
        if not rest:
            raise UserCodeError(f"{self.name} returned one array, and `sample` needs (mean, std)")
        std = rest[0].T
        message = f"{self.name} returned the std {{}}, which must be above 0. Is it a logarithm?"
        refuse_where(std <= 0, std, message)
        return mean, rest[0]


class Shapes(NamedTuple):
    """What a model takes and gives, or what an env has."""

    observations: Any
    discrete: bool
    size: int

    def __str__(self) -> str:
        kind = "discrete" if self.discrete else "continuous"
        return f"observations of shape {self.observations} and {kind} actions of size {self.size}"


def refuse_misfit(name: str, model: Shapes, observations: Any, actions: Actions) -> None:
    """`observations` are the env's, in the form of the model's."""
    env = Shapes(observations, actions.discrete, actions.size)
    if model != env:
        raise ConfigError(f"{name} is for {model}; this env has {env}")


def network_inputs(spec: EnvSpec, inputs: Inputs) -> list[Array]:
    """Each image with its channels first, then one vector of all else; all shaped (lane, ...)."""
    return features.network_inputs(spec.fields, features.by_row(spec.fields, inputs.obs))


def input_shapes(spec: EnvSpec) -> list[tuple[int, ...]]:
    return [part.shape[1:] for part in network_inputs(spec, probes(spec))]


def probes(spec: EnvSpec) -> Inputs:
    """A few made-up observations, always the same, to try a model on."""
    generator, obs = np.random.RandomState(0), []
    for field, (_, space) in zip(spec.fields, leaves(spec.observation_space), strict=True):
        if np.dtype(field.dtype).kind == "f":
            values = generator.standard_normal((_PROBES, *field.shape)).clip(space.low, space.high)
        else:
            seeded = copy.deepcopy(space)
            seeded.seed(0)
            values = np.array([seeded.sample() for _ in range(_PROBES)])
        obs.append(np.ascontiguousarray(values.reshape(_PROBES, -1).T, field.dtype))
    return Inputs(tuple(obs))


def squash_range(actions: Actions, low: Any, high: Any) -> tuple[Array, Array]:
    """A model's range of actions as float32 numbers: the env's bounds, if only rounding differs."""

    def end(theirs: Any, bound: Array) -> Array:
        rounded = np.ravel(theirs).astype(np.float32)
        return np.where(np.isclose(rounded, bound, 1e-6, 0), bound, rounded)

    return end(low, actions.low), end(high, actions.high)


def as_logits(forward: Forward, spec: EnvSpec) -> Forward:
    """A network that ends in a softmax gives probabilities. Their logarithms are its logits."""
    found = forward(probes(spec))[0]
    if not (spec.actions.discrete and found.min() >= 0 and np.allclose(found.sum(axis=0), 1)):
        return forward
    return lambda inputs: [np.log(np.maximum(forward(inputs)[0], np.finfo(np.float32).tiny))]


def one_hot(choices: Array, actions: int) -> Array:
    """Scores of 1 for each lane's choice and 0 for the other actions."""
    return (np.arange(actions)[:, None] == choices).astype(np.float64)


@contextmanager
def running_torch() -> Iterator[Any]:
    """torch, without gradients and on one thread: the bits would depend on the number."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.no_grad():
            yield torch
    finally:
        torch.set_num_threads(threads)


def by_lane(*tensors: Any) -> list[Array]:
    """torch's (lane, value) tensors as a model's outputs."""
    return [tensor.cpu().numpy().T for tensor in tensors]
