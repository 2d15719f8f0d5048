"""The bandwidth of the kernel that gives a deterministic continuous target its weights."""

import math
from collections.abc import Sequence

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimators.averages import SelfNormalised
from basicgym_cli.ope.estimators.contract import Steps
from basicgym_cli.ope.estimators.importance import per_decision
from basicgym_cli.ope.weights import Kernel, LogPscores, Tail, Weights

_SHARES = 2.0 ** np.arange(-8, 1)  # of the actions' range
_FEWEST_EPISODES = 10


def slope(values: Sequence[float], half_widths: Sequence[float]) -> int:
    """The index of the last estimate that agrees with all before it. The least biased is first.

    Su, Srinath and Krishnamurthy (2020), "Adaptive estimator selection for off-policy evaluation".
    """
    # The method needs widths that never grow.
    widths = np.maximum.accumulate(np.array(half_widths)[::-1])[::-1]
    for index, value in enumerate(values):
        allowed = widths[index] + (math.sqrt(6) - 1) * widths[:index]
        if (np.abs(value - np.array(values[:index])) > allowed).any():
            return index - 1
    return len(values) - 1


def choose_bandwidth(sample: Episodes, target: str, behavior: LogPscores) -> Array:
    """Per dimension. SLOPE chooses by snpdis, among bandwidths whose intervals mean something."""
    actions = sample.dataset.actions
    extent = np.ptp(sample.action, axis=0).astype(np.float64)
    extent = actions.high - actions.low if actions.bounded else np.maximum(extent, 1e-6)
    sizes, usable = [], {}
    for share in _SHARES:
        steps, tail = Steps(sample, Weights(Kernel(target, share * extent), behavior)), Tail()
        tail.add(steps.log_weights[sample.last])
        sizes.append(tail.effective_sample_size)
        if sizes[-1] >= _FEWEST_EPISODES:
            average = SelfNormalised(len(sample.first), int(sample.lengths.max()))
            average.add(per_decision(steps))
            usable[share] = average.result()
    if not usable:
        return max(zip(sizes, _SHARES, strict=True))[1] * extent
    found = usable.values()
    index = slope([one.value for one in found], [2 * math.sqrt(one.variance) for one in found])
    return list(usable)[index] * extent
