"""Python policies, bases and estimators."""

import numpy as np


def lean(obs):
    right = 1 / (1 + np.exp(-10 * obs[:, 2].astype(float)))
    return np.stack([1 - right, right], axis=1)


def by_parity(states):
    return np.where((states % 2 == 0)[:, None], [0.9, 0.1], [0.3, 0.7])


class Scaled:
    def __init__(self, factor, size):
        self.factor, self.size = factor, size

    def __call__(self, obs):
        obs *= self.factor  # in place, which must not reach the log
        return obs[:, : self.size]


def fixed(obs, row):
    return np.tile(np.array(row, float), (len(obs), 1))


def moody(obs):
    return np.random.default_rng().dirichlet([1, 1], len(obs))


def mean_return(dataset, target):
    assert "true_values" not in dataset.manifest
    return dataset.to_numpy()["reward"].sum() / dataset.n_episodes
