"""An env learned from logged transitions: the next observation, the reward and the end."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPRegressor

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.least_squares import least_squares, normal_equations, polynomial
from basicgym_cli.ope.models.lookalikes import Lookalikes

_LAYERS, _BATCH, _UPDATES, _MOST_PASSES = (96, 96), 256, 1200, 30
_SCHEDULE = ((1e-2, 0.6), (3e-3, 0.25), (6e-4, 0.15))  # a learning rate, and its share of updates
_NEGLIGIBLE = 0.01  # an error this small, as a share of the spread, needs no network
_PENALTIES = ((1e-2, 1e-2), (1, 1), (1, 1e2), (1, 1e6), (30, 1e6), (300, 1e6))
_LEAF, _BLOCK_ROWS = 10, 4096
_MOST_ROWS = 40_000  # for the ends' classifier and the identities


class Moves(NamedTuple):
    """Logged transitions, with observations and actions encoded."""

    inputs: Array
    action: Array
    reward: Array
    after: Array
    ended: Array
    may_go_on: Array  # the horizon did not end it, so the row shows whether the env would have

    def rows(self, chosen: Array) -> Moves:
        return Moves(*(part[chosen] for part in self))


def _blocks(rows: int) -> list[slice]:
    """All rows' hidden layers at once would take several times the memory of their terms."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]


def _hidden_layers(x: Array, y: Array, passes: int, seed: int) -> list[tuple[Array, Array]]:
    """The weights and biases of a network that is trained to give `y`, less its last layer."""
    generator, updates = np.random.default_rng(seed), min(_UPDATES, passes * len(x) // _BATCH)
    network = MLPRegressor(
        hidden_layer_sizes=_LAYERS, batch_size=_BATCH, alpha=0, shuffle=False, random_state=seed
    )
    network.set_params(warm_start=True, max_iter=1)
    for rate, share in _SCHEDULE:
        rows = generator.integers(len(x), size=_BATCH * max(1, int(share * updates)))
        network.set_params(learning_rate_init=rate)
        network.fit(x[rows], y[rows] if y.shape[1] > 1 else y[rows, 0])
    return list(zip(network.coefs_[:-1], network.intercepts_[:-1], strict=True))


def _best_ridge(terms: Array, y: Array, simple: int) -> tuple[Array, Array]:
    """Coefficients for each output, with the penalties that do best on the last quarter of rows.

    The first `simple` terms have a penalty of their own, so that a noisy output can shed the rest.
    Also gives the covariance of the last output's coefficients, for errors of variance 1.
    """
    cut = 3 * len(y) // 4
    gram, moment = normal_equations(terms[:cut], y[:cut])
    held_gram, held_moment = normal_equations(terms[cut:], y[cut:])
    counts = [1, simple - 1, len(gram) - simple]
    penalties = [np.diag(np.repeat([1e-6, *pair], counts)) for pair in _PENALTIES]
    fits = [np.linalg.solve(gram + penalty, moment) for penalty in penalties]
    losses = [(fit * (held_gram @ fit - 2 * held_moment)).sum(axis=0) for fit in fits]
    best, coefficients = np.argmin(losses, axis=0), np.empty(moment.shape, np.float32)
    for choice in np.unique(best):
        fit = np.linalg.solve(gram + held_gram + penalties[choice], moment + held_moment)
        coefficients[:, best == choice] = fit[:, best == choice]
    return coefficients, np.linalg.inv(gram + held_gram + penalties[best[-1]])


class _Identities:
    """The equations of degree 2 that every logged observation obeys, such as cos² + sin² = 1.

    A simulation that drifts off them is soon in states that no log holds.
    """

    def __init__(self, inputs: Array) -> None:
        terms, size = polynomial(inputs[:_MOST_ROWS].astype(np.float64)), inputs.shape[1]
        spreads, directions = np.linalg.eigh(terms.T @ terms / len(terms))
        self._equations = directions[:, spreads < 1e-9]
        self._slopes = self._equations[1 : size + 1].T
        curvature = np.zeros((len(self._slopes), size, size))
        if terms.shape[1] > size + 1:
            curvature[:, *np.triu_indices(size)] = self._equations[size + 1 :].T
        self._curvature = (curvature + curvature.swapaxes(1, 2)).reshape(-1, size).T

    def restore(self, inputs: Array) -> Array:
        """One Gauss-Newton step towards the nearest point that obeys them all."""
        count = len(self._slopes)
        if not count:
            return inputs
        slopes = self._slopes + (inputs @ self._curvature).reshape(len(inputs), count, -1)
        errors, across = (polynomial(inputs) @ self._equations)[..., None], slopes.swapaxes(1, 2)
        if count <= inputs.shape[1]:  # the two forms are equal; this picks the smaller system
            move = across @ np.linalg.solve(slopes @ across + 1e-6 * np.eye(count), errors)
        else:
            move = np.linalg.solve(
                across @ slopes + 1e-6 * np.eye(inputs.shape[1]), across @ errors
            )
        return inputs - move[..., 0].astype(np.float32)


class Ends:
    """Whether an episode ends on reaching an observation.

    Build it outside threads: its solver steers by warnings, whose filters they all share.
    """

    def __init__(self, moves: Moves) -> None:
        after, ended = moves.after[moves.may_go_on], moves.ended[moves.may_go_on]
        self._ended = ended
        self._direction = np.zeros(polynomial(after[:1]).shape[1], np.float32)
        if ended.any() and not ended.all():
            # A tree's cuts follow the axes, so it also gets a score whose level sets can curve.
            rows = ended | (np.arange(len(ended)) % (len(ended) // _MOST_ROWS + 1) == 0)
            rows[ended.argmin()] = True
            model = LogisticRegression(alpha=1e-3, solver="newton-cholesky", max_iter=20)
            model.fit(polynomial(after[rows]).astype(np.float64), ended[rows])
            self._direction[:] = model.coef_[0]
        self._alike = Lookalikes(self._scored(after), ended, leaf=2)

    def _scored(self, after: Array) -> Array:
        return np.column_stack([after, polynomial(after) @ self._direction])

    def draw(self, after: Array, generator: np.random.Generator) -> Array:
        return self._ended[self._alike.draw(self._scored(after), generator)]


@contextmanager
def quiet_fits() -> Iterator[None]:
    """The held-out logs judge the fits. The filters are global, so threads go inside."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", LinAlgWarning)
        yield


class LearnedEnv:
    """A smooth prediction, plus the error that it made on a similar logged transition.

    The prediction is a least-squares fit to a polynomial and to the last hidden layer of a
    network. The borrowed errors give it the env's noise, and its jumps.
    """

    def __init__(self, moves: Moves, ends: Ends, horizon: int, seed: int) -> None:
        # Errors compound with the horizon, so a short one needs less training.
        passes = min(_MOST_PASSES, 1 + horizon // 2)
        ended, reward, seen = moves.ended, moves.reward, np.vstack([moves.inputs, moves.after])
        self._bounds = seen.min(axis=0), seen.max(axis=0)
        self._identities, self._ends = _Identities(moves.inputs), ends
        x = np.hstack([moves.inputs, moves.action])

        # A prize or a fine for ending is no smooth function of the state.
        terms = polynomial(x)
        level, spread = reward.mean(), reward.std() or 1.0
        scaled = (reward - level) / spread
        jump = least_squares(np.column_stack([terms, ended]), scaled[:, None], 1e-6)[-1, 0]
        self._reward_scale = level, spread, jump
        y = np.column_stack([moves.after - moves.inputs, scaled - jump * ended]).astype(np.float32)

        errors = y - terms @ least_squares(terms, y)
        spreads = errors.std(axis=0)
        is_hard = spreads > _NEGLIGIBLE * y.std(axis=0) + 1e-4
        self._layers = []
        if is_hard.any():
            self._layers = _hidden_layers(x, errors[:, is_hard] / spreads[is_hard], passes, seed)
        simple = terms.shape[1]
        terms = np.empty((len(x), self._terms(x[:1]).shape[1]), x.dtype)
        for block in _blocks(len(x)):
            terms[block] = self._terms(x[block])
        self._coefficients, self._covariance = _best_ridge(terms, y, simple)
        self._errors = y - terms @ self._coefficients
        # Their sizes count too, so that a draw is as noisy as the env is there.
        scaled = self._errors / (self._errors.std(axis=0) + 1e-4)
        self._alike = Lookalikes(x, np.hstack([scaled, np.abs(scaled)]), _LEAF)

    def _terms(self, x: Array) -> Array:
        hidden = x if self._layers else x[:, :0]
        for weights, biases in self._layers:
            hidden = hidden @ weights
            hidden += biases
            np.maximum(hidden, 0, out=hidden)
        return np.hstack([polynomial(x), hidden])

    def errors(self, moves: Moves) -> Array:
        """What the prediction misses: (row, component of the next observation, then the reward)."""
        x = np.hstack([moves.inputs, moves.action])
        y = np.vstack([self._terms(x[block]) @ self._coefficients for block in _blocks(len(x))])
        missed = moves.reward - self._reward(y[:, -1], moves.ended)
        return np.column_stack([moves.after - moves.inputs - y[:, :-1], missed])

    def _reward(self, scaled: Array, ended: Array) -> Array:
        level, spread, jump = self._reward_scale
        return level + spread * (scaled + jump * ended)

    def reward_variance(self, inputs: Array, action: Array, weights: Array) -> float:
        """The variance that the logged rewards' noise gives a weighted sum of predicted ones."""
        total = weights @ self._terms(np.hstack([inputs, action]))
        noise = self._errors[:, -1].var() * self._reward_scale[1] ** 2
        return float(noise * total @ self._covariance @ total)

    def step(
        self, inputs: Array, action: Array, generator: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """The next encoded observations, the rewards, and which episodes end."""
        x = np.hstack([inputs, action])
        y = self._terms(x) @ self._coefficients + self._errors[self._alike.draw(x, generator)]
        after = self._identities.restore(inputs + y[:, :-1]).clip(*self._bounds)
        ended = self._ends.draw(after, generator)
        return after, self._reward(y[:, -1], ended), ended
