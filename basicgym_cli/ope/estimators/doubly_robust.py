"""The model's value, corrected by the weighted errors that it makes on the logs."""

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimators.averages import Terms
from basicgym_cli.ope.estimators.contract import Steps


def corrected(episodes: Episodes, log_weights: Array, q: Array, v: Array) -> Terms:
    """V_0 + sum_t w_t gamma^t (r_t - Q_t + gamma V_t+1), for any weights and values per row."""
    following = np.roll(v, -1)
    following[episodes.last] = 0.0
    surprise = episodes.reward - q + episodes.gamma * following
    return Terms(episodes.lengths, v[episodes.first], log_weights, episodes.discount * surprise)


def doubly_robust(steps: Steps) -> Terms:
    """dr: the mean over episodes of  V_0 + sum_t w_t gamma^t (r_t - Q_t + gamma V_t+1).

    Jiang and Li (2016), "Doubly robust off-policy value evaluation for reinforcement learning".
    """
    return corrected(steps.episodes, steps.log_weights, steps.values.q, steps.values.v)
