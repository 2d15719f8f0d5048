"""The mean and mean square of the action that an env gets from a continuous target."""

import math
from typing import Any

import numpy as np

from basicgym_cli.core.actions import Actions
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel
from basicgym_cli.numerics.portable import erf


@kernel
def _erf_in_place(values: Array) -> None:
    for i in range(len(values)):
        values[i] = erf(values[i])


def centred_cdf(z: Array) -> Array:
    """The standard normal's distribution function, less one half."""
    values = np.ascontiguousarray(z / math.sqrt(2))
    _erf_in_place(values.reshape(-1))
    return values / 2


def action_moments(policy: dict[str, Any], center: Array, actions: Actions) -> tuple[Array, Array]:
    """Both (row, dimension). Dimensions are independent under every continuous policy."""
    center = center.astype(np.float64)
    if policy["type"] == "greedy":
        return center, center**2
    width = actions.high - actions.low
    if policy["type"] == "uniform":
        return center, center**2 + width**2 / 12
    truncated = policy["type"] == "truncated_gaussian"
    # A wider one is uniform to eight digits, and the formulas would cancel.
    sigma = np.minimum(policy["sigma"], 1e4 * width) if truncated else np.array(policy["sigma"])
    a, b = (np.clip((bound - center) / sigma, -40, 40) for bound in (actions.low, actions.high))
    pdf_a, pdf_b = (np.exp(-z * z / 2) / math.sqrt(2 * math.pi) for z in (a, b))
    cdf_a, cdf_b = centred_cdf(a), centred_cdf(b)
    # The integrals of z and z^2 between the bounds.
    first, second = pdf_a - pdf_b, cdf_b - cdf_a + a * pdf_a - b * pdf_b
    if truncated:
        first, second = first / (cdf_b - cdf_a), second / (cdf_b - cdf_a)
    else:  # the tails are clipped onto the bounds
        below, above = 0.5 + cdf_a, 0.5 - cdf_b
        first, second = first + a * below + b * above, second + a * a * below + b * b * above
    return center + sigma * first, center**2 + 2 * center * sigma * first + sigma**2 * second
