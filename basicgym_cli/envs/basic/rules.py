"""BasicEnv's built-in transition and reward, and the expert that follows from the reward.

With x = state / state_dim and y = action / action_dim, the next state is A x + B y + (C y).x
scaled to unit length, and the mean reward is u.x + v.y + x.M y. The coefficients are drawn in
SCOPE-RL's order, so that a `random_state` gives its world.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from basicgym_cli.core.contracts import Base, Component, Inputs
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.linalg import Affine, world_normals
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.numerics.portable import exp


@kernel
def to_unit_length(vectors: Array, work: Array, out: Array) -> None:
    for lane in range(len(work)):
        work[lane] = 0.0
    for i in range(len(out)):
        for lane in range(len(work)):
            work[lane] += vectors[i, lane] * vectors[i, lane]
    for lane in range(len(work)):
        work[lane] = math.sqrt(work[lane])
    for i in range(len(out)):
        row, scaled = vectors[i], out[i]
        for lane in range(len(work)):
            scaled[lane] = row[lane] / work[lane]


@kernel
def _add_bilinear(terms: Array, action: Array, rows: int) -> None:
    """Add (terms[rows:] . action) to each of the first `rows` rows; terms[rows] is overwritten."""
    total = terms[rows]
    for lane in range(len(total)):
        total[lane] *= action[0, lane]
    for j in range(1, len(action)):
        for lane in range(len(total)):
            total[lane] += terms[rows + j, lane] * action[j, lane]
    for i in range(rows):
        row = terms[i]
        for lane in range(len(total)):
            row[lane] += total[lane]


@kernel
def _add_to_rows(rows: Array, values: Array) -> None:
    """As `rows += values`, which takes NumPy three times as long on short rows."""
    for i in range(len(rows)):
        row = rows[i]
        for lane in range(len(values)):
            row[lane] += values[lane]


@kernel
def _sigmoid(values: Array) -> None:
    for i in range(len(values)):
        values[i] = 1.0 / (1.0 + exp(-values[i]))


@kernel
def around(center: Array, std: float, normals: Array, out: Array) -> None:
    """center + std * normals, all flat. On one lane, NumPy's calls would take a fifth of a step."""
    for i in range(len(out)):
        out[i] = center[i] + std * normals[i]


class BilinearTransition(Component):
    def __init__(self, state_dim: int, action_dim: int, random_state: int) -> None:
        generator = np.random.RandomState(random_state)
        a = world_normals(generator, state_dim, state_dim) / state_dim
        b = world_normals(generator, state_dim, action_dim) / action_dim
        c = world_normals(generator, state_dim, action_dim) / (state_dim * action_dim)
        # One product of (state, action) gives A x + B y, and below it what multiplies the action.
        self._terms = Affine(np.block([[a, b], [c.T, np.zeros((action_dim, action_dim))]]))

    def advance(self, state: Array, action: Array, noise: Noise) -> None:
        terms = self._terms(np.concatenate((state, action)))
        _add_bilinear(terms, action, len(state))
        to_unit_length(terms, terms[-1], state)


class Reward(Component, ABC):
    binary: bool
    std: float
    mean_is_exact = True

    @abstractmethod
    def mean(self, state: Array, action: Array) -> Array: ...

    @abstractmethod
    def expert(self, context: Array | None) -> Base:
        """The action with the best mean reward, taking the observation for the state."""

    def sample(self, state: Array, action: Array, noise: Noise) -> tuple[Array, Array]:
        """The reward and its mean."""
        mean = self.mean(state, action)
        if self.binary:
            return (noise.uniform(streams.REWARD, 1)[0] < mean).astype(np.float64), mean
        if not self.std:
            return mean, mean
        reward = noise.normal(streams.REWARD, 1)[0]
        around(mean, float(self.std), reward, reward)
        return reward, mean


class BilinearReward(Reward):
    def __init__(
        self, binary: bool, std: float, state_dim: int, action_dim: int, random_state: int
    ) -> None:
        self.binary, self.std = binary, std
        generator = np.random.RandomState(random_state)
        u = world_normals(generator, state_dim) / state_dim
        v = world_normals(generator, action_dim) / action_dim
        m = world_normals(generator, state_dim, action_dim) / (state_dim * action_dim)
        # Row 0 gives the part that the action does not change, the others its slope.
        self.terms = Affine(np.vstack([u, m.T]), np.append(0.0, v))

    def mean(self, state: Array, action: Array) -> Array:
        terms = self.terms(state)
        _add_bilinear(terms, action, 1)
        return self.link(terms[0])

    def link(self, logits: Array) -> Array:
        if self.binary:
            _sigmoid(logits.reshape(-1))
        return logits

    def expert(self, context: Array | None) -> Base:
        return _BestAction(self, context)


class _BestAction(Base):
    def __init__(self, reward: BilinearReward, context: Array | None) -> None:
        self._reward = reward
        if context is not None:
            self._gains = Affine(context.T)

    def _terms(self, obs: Observation) -> Array:
        return self._reward.terms(obs[0].astype(np.float64))

    def center(self, inputs: Inputs) -> Array:
        return np.sign(self._terms(inputs.obs)[1:]).astype(np.float32)

    def scores(self, inputs: Inputs) -> Array:
        terms = self._terms(inputs.obs)
        logits = self._gains(terms[1:])
        _add_to_rows(logits, terms[0])
        return self._reward.link(logits)

    def best(self, inputs: Inputs) -> Array:
        return self._gains.argmax(self._terms(inputs.obs)[1:])
