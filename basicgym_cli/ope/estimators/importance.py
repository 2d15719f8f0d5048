"""Importance sampling: logged rewards, weighted by how much likelier the target made them."""

import numpy as np

from basicgym_cli.ope.estimators.averages import Terms
from basicgym_cli.ope.estimators.contract import Steps


def trajectory_wise(steps: Steps) -> Terms:
    """tis: the mean over episodes of  w_T sum_t gamma^t r_t,  where T is the episode's last step.

    Precup, Sutton and Singh (2000), "Eligibility traces for off-policy policy evaluation".
    """
    episodes = steps.episodes
    return Terms(
        lengths=np.ones_like(episodes.lengths),
        base=np.zeros(len(episodes.lengths)),
        log_weights=steps.log_weights[episodes.last],
        x=episodes.returns,
    )


def per_decision(steps: Steps) -> Terms:
    """pdis: the mean over episodes of  sum_t w_t gamma^t r_t.

    Precup, Sutton and Singh (2000), "Eligibility traces for off-policy policy evaluation".
    """
    episodes = steps.episodes
    return Terms(
        lengths=episodes.lengths,
        base=np.zeros(len(episodes.lengths)),
        log_weights=steps.log_weights,
        x=episodes.discount * episodes.reward,
    )
