"""The direct method: the model's word, with no weights."""

from basicgym_cli.ope.estimators.averages import Share
from basicgym_cli.ope.estimators.contract import Steps
from basicgym_cli.ope.intervals import Sampled


def direct(steps: Steps) -> Share:
    """dm: the mean over episodes of  V_0,  the model's value of the first state.

    Le, Voloshin and Yue (2019), "Batch policy learning under constraints".
    """
    values, first = steps.values, steps.episodes.first
    variance, freedom, shared, _ = values.uncertainty
    return Share(len(first), Sampled(float(values.v[first].mean()), variance, freedom), shared)
