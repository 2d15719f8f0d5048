"""Marginalised importance sampling: a reward is weighted by its state, not by its history."""

from basicgym_cli.ope.estimators.averages import Share
from basicgym_cli.ope.estimators.contract import Steps
from basicgym_cli.ope.intervals import Sampled, jackknife_variance


def marginalised(steps: Steps) -> Share:
    """mis: the mean over episodes of  sum_t m_t gamma^t r_t,  with the marginal weights m.

    Xie, Ma and Wang (2019), "Towards optimal off-policy evaluation for reinforcement learning with
    marginalized importance sampling".
    """
    left_out, value = steps.marginal.values[:-1], float(steps.marginal.values[-1])
    freedom = len(left_out) - 1
    # Scaling the weights at each step biases it, and over many steps that outgrows the noise.
    bias = freedom * (float(left_out.mean()) - value)
    value = value if steps.marginal.ratio(steps.episodes.first).any() else float("nan")
    found = Sampled(value, jackknife_variance(left_out) + bias**2, freedom)
    return Share(len(steps.episodes.first), found)
