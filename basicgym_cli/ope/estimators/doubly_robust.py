"""The model's value, corrected by the weighted errors that it makes on the logs."""

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimators.averages import Terms
from basicgym_cli.ope.estimators.contract import Steps


def corrected(episodes: Episodes, log_weights: Array, q: Array, v: Array) -> Terms:
    """V_0 + sum_t w_t gamma^t (r_t - Q_t + gamma V_t+1), for any weights and values per row."""
    surprises = episodes.discount * episodes.surprises(q, v)
    return Terms(episodes.lengths, v[episodes.first], log_weights, surprises)


def doubly_robust(steps: Steps) -> Terms:
    """dr: the mean over episodes of  V_0 + sum_t w_t gamma^t (r_t - Q_t + gamma V_t+1).

    Jiang and Li (2016), "Doubly robust off-policy value evaluation for reinforcement learning".
    """
    return corrected(steps.episodes, steps.log_weights, steps.values.q, steps.values.v)


def double_reinforcement(steps: Steps) -> Terms:
    """drl: dr with the marginal weights m_t in place of w_t. Both m and Q are cross-fitted.

    That is the mean of  sum_t gamma^t (m_t (r_t - Q_t) + m_t-1 V_t),  where m_-1 is 1. Kallus and
    Uehara (2020), "Double reinforcement learning for efficient off-policy evaluation in Markov
    decision processes".
    """
    log_weights = np.log(steps.marginal.held_out())
    return corrected(steps.episodes, log_weights, steps.values.q, steps.values.v)
