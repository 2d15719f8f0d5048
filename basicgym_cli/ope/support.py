"""Which intervals the logs support.

An estimate's own interval is given if what it rests on passes its checks. An estimate that uses a
model may instead borrow: its interval is stretched to hold dr's or dm's, whichever is supported.
"""

import math
from typing import NamedTuple

from basicgym_cli.ope.estimators.contract import Needs
from basicgym_cli.ope.intervals import Estimate


class Evidence(NamedTuple):
    """For one target: why each source is not to be trusted, or None if it is."""

    weights: str | None
    marginal: str | None
    model: str | None
    by_weights: Estimate | None  # dr, if there are weights and a model
    by_model: Estimate | None  # dm


def _bounds(estimate: Estimate | None) -> tuple[float, float] | None:
    if estimate is None or estimate.low is None or estimate.high is None:
        return None
    return estimate.low, estimate.high


def _differ(one: tuple[float, float], other: tuple[float, float]) -> bool:
    """Whether two intervals' centres are further apart than chance allows."""
    return abs(sum(one) - sum(other)) > math.hypot(one[1] - one[0], other[1] - other[0])


def supported(estimate: Estimate, needs: Needs, evidence: Evidence) -> Estimate:
    """`estimate`, with its textbook interval kept, stretched, or replaced by a reason."""
    own = _bounds(estimate)
    if own is None:
        return estimate
    if Needs.MARGINAL in needs:
        doubt = evidence.marginal
    else:
        doubt = evidence.weights if Needs.WEIGHTS in needs else evidence.model
    # dr is unbiased whatever the model is, so light weights have the last word.
    anchor = None if evidence.weights else _bounds(evidence.by_weights)
    is_contradicted = Needs.MARKOV in needs and anchor is not None and _differ(own, anchor)
    if not doubt and not is_contradicted:
        return estimate
    if anchor is None and not evidence.model:
        anchor = _bounds(evidence.by_model)
    if anchor is not None and (Needs.MODEL in needs or not doubt):
        return Estimate(estimate.value, min(own[0], anchor[0]), max(own[1], anchor[1]))
    return Estimate(estimate.value, why_no_interval=doubt)
