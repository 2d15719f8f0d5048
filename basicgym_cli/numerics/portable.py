"""Elementary functions that give the same bits on every CPU.

NumPy and libm choose their code by CPU features, and the last bit changes with it. These use only
+, -, *, / and sqrt, which IEEE 754 fixes exactly, and have no branches, so they vectorise. That is
why this module writes what libraries already have.
"""

import math

import numpy as np

from basicgym_cli.numerics.jit import inlined, polynomial

# Each constant is split so that a whole number times its first part is exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_HALF_PI_HIGH, _HALF_PI_LOW = 1.5707963267341256, 6.077100506506192e-11

# Taylor series, highest power first.
_EXP = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH = tuple(1 / k for k in range(21, 0, -2))
_SIN = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(15, 0, -2))
_COS = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(16, -1, -2))

# Chebyshev interpolants on [-1, 1], from mpmath.chebyfit, in the variables that erf and erfinv use.
# fmt: off
_ERF = (
    -2.9130665413451707e-09, 8.459590905498977e-09, 4.260758396934763e-08,
    -8.693546332763646e-08, -3.726519998406026e-07, 5.500239807628454e-07,
    2.6806797289923878e-06, -3.8005720473891625e-06, -1.743068483382047e-05,
    3.6899709552085416e-05, 8.747032162281628e-05, -0.00039823635704215187,
    0.00014632675030816283, 0.002737069992236008, -0.010879293927358322,
    0.025420291406125547, -0.04464025615428628, 0.06487734947409254,
    -0.0834895342289141, 0.10009473974025801, -0.11937695567602964,
    0.14295514093729375, -0.22268892433717838, 0.3118029910025131,
)
_ERFINV = (
    -0.0009680115571373735, 0.00024977260505134485, 0.006726573708819544,
    -0.0023017478772683537, -0.021632536912960295, 0.009835311496593457,
    0.04306629410003455, -0.026091878023463296, -0.060009426822041266,
    0.048692094700037845, 0.06313713828840488, -0.06902977963529754,
    -0.05424672211431307, 0.07905872081258832, 0.04443208394041322,
    -0.07752052139945197, -0.046724034214388775, 0.0665571980835713,
    0.08482930431569202, -0.04628801244650533, -0.3011607593709595,
    0.7025024008889073,
)
# fmt: on
_ERFINV_START = 1 / math.sqrt(41.0)
_ERFINV_SCALE = 2 / (0.5 - _ERFINV_START)


@inlined
def clip(x: float, low: float, high: float) -> float:
    x = x if x > low else low
    return x if x < high else high


@inlined
def _power_of_two(exponent: np.int64) -> np.float64:
    return np.int64((exponent + 1023) << 52).view(np.float64)


@inlined
def in_doublings(x: float) -> tuple[float, float]:
    """A whole number k and a small rest, with x = k log(2) + rest."""
    x = clip(x, -750.0, 710.0)
    k = np.floor(x * 1.4426950408889634 + 0.5)
    return k, x - k * _LN2_HIGH - k * _LN2_LOW


@inlined
def exp_of_doublings(k: float, rest: float) -> float:
    half = np.int64(k) >> 1  # two factors reach the subnormals and infinity
    return polynomial(_EXP, rest) * _power_of_two(half) * _power_of_two(np.int64(k) - half)


@inlined
def exp(x: float) -> float:
    k, rest = in_doublings(x)
    return exp_of_doublings(k, rest)


@inlined
def log(x: float) -> float:
    """For positive, normal x."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa in [sqrt(1/2), sqrt(2))
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return exponent * _LN2_HIGH + (exponent * _LN2_LOW + 2.0 * s * polynomial(_ATANH, s * s))


@inlined
def tanh(x: float) -> float:
    """Relative error below 1e-10: enough for values that are stored as float32."""
    decay = exp(-2.0 * abs(x))
    size = abs(x) if abs(x) < 5e-6 else (1.0 - decay) / (1.0 + decay)  # near 0 this would cancel
    return -size if x < 0 else size


@inlined
def sincos(x: float) -> tuple[float, float]:
    """For |x| below a million."""
    k = np.floor(x * 0.6366197723675814 + 0.5)
    r = x - k * _HALF_PI_HIGH - k * _HALF_PI_LOW
    sine, cosine = r * polynomial(_SIN, r * r), polynomial(_COS, r * r)
    quadrant = np.int64(k)
    first = cosine if quadrant & 1 else sine
    second = sine if quadrant & 1 else cosine
    return (-first if quadrant & 2 else first), (-second if (quadrant + 1) & 2 else second)


@inlined
def wrap_angle(x: float) -> float:
    """The same angle in [-pi, pi)."""
    return x - 2.0 * math.pi * np.floor(x / (2.0 * math.pi) + 0.5)


@inlined
def erf(x: float) -> float:
    """Relative error about 2e-15."""
    x = clip(x, -6.0, 6.0)
    return clip(x * polynomial(_ERF, x * x / (x * x + 24.0) * (10.0 / 3.0) - 1.0), -1.0, 1.0)


@inlined
def erfinv(y: float) -> float:
    """Relative error below 1e-9: enough for samples that are stored as float32."""
    y = clip(y, -0.9999999999999999, 0.9999999999999999)
    root = math.sqrt(4.0 - log((1.0 - y) * (1.0 + y)))
    return y * root * polynomial(_ERFINV, (1.0 / root - _ERFINV_START) * _ERFINV_SCALE - 1.0)


@inlined
def normal_tail(z: float) -> float:
    """The chance that a standard normal exceeds z, to a relative error below 1e-11.

    It branches, so a loop around it does not vectorise.
    """
    if z < 3.0:
        return 0.5 - 0.5 * erf(z * math.sqrt(0.5))
    fraction = z = min(z, 40.0)
    for k in range(40, 0, -1):  # Laplace's continued fraction
        fraction = z + k / fraction
    return exp(-0.5 * z * z) / (fraction * math.sqrt(2.0 * math.pi))
