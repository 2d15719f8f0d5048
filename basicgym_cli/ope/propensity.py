"""The behaviour's pscores, estimated from the logged observations and actions alone."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.least_squares import least_squares, polynomial
from basicgym_cli.ope.observations import Encoder, is_table, states
from basicgym_cli.ope.weights import LogPscores

_MOST_ROWS, _FEWEST_FOR_TREES, _MOST_CLASSES_FOR_TREES = 30_000, 500, 32
_TREES = {"stumps": (2, 0), "trees": (8, None)}  # leaves, and how many inputs join the scores
_BINS, _SCALING_ROUNDS = 12, 30
_BLOCK_ROWS = 8192

# From encoded observations, actions and masks (or None), the log of each action's pscore.
Density = Callable[[Array, Array, Array | None], Array]


def counted(episodes: Episodes) -> Array:
    """Each action's share of the rows in its state, with the same legal actions.

    Hanna, Niekum and Stone (2019), "Importance sampling policy evaluation with an estimated
    behavior policy".
    """
    situation = episodes.once(states).of_row
    if (mask := _mask(episodes)) is not None:
        kind = np.unique(np.packbits(mask, axis=1), axis=0, return_inverse=True)[1].ravel()
        situation = np.unique(situation * (kind.max() + 1) + kind, return_inverse=True)[1]
    pairs = situation * episodes.dataset.actions.size + episodes.action
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.log(counts[pair] / np.bincount(situation)[situation])


def _mask(episodes: Episodes) -> Array | None:
    return episodes.read(["mask"])[0] if "mask" in episodes.dataset.fields else None


def _among_legal(label: Array, mask: Array) -> Density:
    """A fixed weight per action, scaled over the legal ones, by Hunter's (2004) MM iteration.

    The actions' plain shares would count against an action how often it was illegal.
    """
    counts = np.bincount(label, minlength=mask.shape[1]) + 1
    weights: Array = np.ones(len(counts))
    for _ in range(_SCALING_ROUNDS):
        weights = counts / ((1 / (mask @ weights)) @ mask + 1)

    def log_pscores(x: Array, label: Array, legal: Array | None) -> Array:
        assert legal is not None
        return np.log(weights[label] / (legal @ weights))

    return log_pscores


def _classifier(kind: str, x: Array, label: Array, mask: Array | None, classes: int) -> Density:
    if kind == "constant" and mask is not None:
        return _among_legal(label, mask)

    def smooth(x: Array, mask: Array | None) -> Array:
        return polynomial(x) if mask is None else np.hstack([polynomial(x), mask])

    terms: Callable[[Array, Array | None], Array] = smooth
    model: Any = LogisticRegression() if kind != "constant" and np.ptp(label) else DummyClassifier()
    with warnings.catch_warnings(action="ignore"):  # the held-out rows judge the fit
        model.fit(smooth(x, mask), label)
        if kind in _TREES and np.ptp(label):
            # A policy often jumps where the best action changes. Trees cut along the axes, so they
            # get the logistic scores, whose level sets can follow that border.
            score, (leaves, kept) = model.predict_proba, _TREES[kind]

            def scored(x: Array, mask: Array | None) -> Array:
                return np.hstack([score(smooth(x, mask)), x[:, :kept]])

            terms = scored
            model = HistGradientBoostingClassifier(
                max_iter=20,
                learning_rate=0.3,
                max_leaf_nodes=leaves,
                l2_regularization=10,
                early_stopping=False,
                random_state=0,
            ).fit(scored(x, mask), label)
    floor = 1 / (len(x) * classes)  # a logged action was possible, whatever the model thinks

    def log_pscores(x: Array, label: Array, mask: Array | None) -> Array:
        probs = np.full((len(x), classes), floor)
        probs[:, model.classes_] += model.predict_proba(terms(x, mask))
        probs = probs if mask is None else probs * mask
        return np.log(probs[np.arange(len(x)), label] / probs.sum(axis=1))

    return log_pscores


def _normal(x: Array, value: Array) -> Density:
    """One dimension of a continuous action, around a polynomial of the observation."""
    shift = value.mean()
    coefficients = least_squares(polynomial(x), value[:, None] - shift, 1.0)[:, 0]
    sigma = max(float((value - shift - polynomial(x) @ coefficients).std()), 1e-9)

    def log_density(x: Array, value: Array, mask: Array | None) -> Array:
        z = (value - shift - polynomial(x) @ coefficients).astype(np.float64) / sigma
        return -z * z / 2 - math.log(sigma * math.sqrt(2 * math.pi))

    return log_density


def _histogram(kind: str, x: Array, value: Array, edges: Array) -> Density:
    """One dimension, of any shape: a classifier picks a bin, and within it the density is flat."""

    def bin_of(value: Array) -> Array:
        return edges[1:-1].searchsorted(value)

    chances, widths = _classifier(kind, x, bin_of(value), None, _BINS), np.diff(edges)
    return lambda x, value, _: chances(x, bin_of(value), None) - np.log(widths[bin_of(value)])


class _Learned:
    """Two halves of the sample each fit every candidate, and are judged on the other half.

    The dimensions of a continuous action are taken to be independent given the observation.
    """

    def __init__(self, sample: Episodes) -> None:
        self._encoder, self._actions = sample.once(Encoder), sample.dataset.actions
        x, mask = self._encoder.of(sample), _mask(sample)
        rows = np.random.default_rng(0).permutation(len(x))
        halves = [rows[sample.episode[rows] % 2 == k][:_MOST_ROWS] for k in (0, 1)]
        self._by_dimension = []
        for value in self._dimensions(sample):
            data = [(x[own], value[own], None if mask is None else mask[own]) for own in halves]
            extent = float(value.min()), float(value.max())
            pairs = zip(*(self._candidates(*half, extent) for half in data[::-1]), strict=False)
            best = max(pairs, key=lambda p: p[0](*data[0]).sum() + p[1](*data[1]).sum())
            self._by_dimension.append(best)

    def _dimensions(self, episodes: Episodes) -> Array:
        return episodes.action.reshape(len(episodes.action), -1).T

    def _candidates(
        self, x: Array, value: Array, mask: Array | None, extent: tuple[float, float]
    ) -> list[Density]:
        kinds, size = ["constant", "logistic"], self._actions.size
        if len(x) >= _FEWEST_FOR_TREES and size <= _MOST_CLASSES_FOR_TREES:
            kinds += _TREES
        if self._actions.discrete:
            return [_classifier(kind, x, value, mask, size) for kind in kinds]
        edges = np.linspace(extent[0] - 1e-6, extent[1] + 1e-6, _BINS + 1)
        return [_normal(x, value), *(_histogram(kind, x, value, edges) for kind in kinds)]

    def __call__(self, episodes: Episodes) -> Array:
        x, mask, logs = self._encoder.of(episodes), _mask(episodes), np.zeros(len(episodes.step))
        for k in (0, 1):
            own = np.flatnonzero(episodes.episode % 2 == k)
            for rows in np.array_split(own, math.ceil(len(own) / _BLOCK_ROWS)):
                legal = None if mask is None else mask[rows]
                for value, pair in zip(self._dimensions(episodes), self._by_dimension, strict=True):
                    logs[rows] += pair[k](x[rows], value[rows], legal)
        return logs


def estimated_pscores(sample: Episodes) -> LogPscores:
    """Counts where observations recur; elsewhere the likeliest model on held-out episodes."""
    return counted if sample.once(is_table) else _Learned(sample)
