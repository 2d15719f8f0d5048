"""Counter-based noise: a draw is a function of (seed, stream, episode, step, draw) alone.

The generator is Philox4x32-10 (Salmon et al., 2011). With no state to carry, lanes can be
regrouped freely and any episode replays alone.
"""

import math
from typing import Any

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.numerics.portable import log, sincos

START, START_OBSERVATION, ACTION, TRANSITION, OBSERVATION, REWARD, ENV_CODE, POLICY_CODE = range(8)
GLOBALS, MEMBER = 8, 32
_TRUTH_STREAMS = 256

_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_GOLDEN = 0x9E3779B9


@inlined
def _philox(key: int, a: int, b: int, c: int, d: int) -> tuple[np.uint64, np.uint64]:
    k0, k1 = np.uint64(key) & _LOW, np.uint64(key) >> _HALF
    c0, c1, c2, c3 = np.uint64(a) & _LOW, np.uint64(b) & _LOW, np.uint64(c) & _LOW, np.uint64(d)
    for _ in range(10):
        p0, p1 = np.uint64(0xD2511F53) * c0, np.uint64(0xCD9E8D57) * c2
        c0, c2 = ((p1 >> _HALF) ^ c1 ^ k0) & _LOW, ((p0 >> _HALF) ^ c3 ^ k1) & _LOW
        c1, c3 = p1, p0  # their high halves are masked off where they are used
        k0, k1 = k0 + np.uint64(_GOLDEN), k1 + np.uint64(0xBB67AE85)
    return (c0 << _HALF) | (c1 & _LOW), (c2 << _HALF) | (c3 & _LOW)


@inlined
def _open_unit_interval(bits: np.uint64) -> float:
    one_to_two = np.uint64((bits >> np.uint64(12)) | np.uint64(0x3FF << 52)).view(np.float64)
    return float(one_to_two) - 0.9999999999999999


@inlined
def truth_uniforms(stream: int, episode: int, step: int) -> tuple[float, float]:
    """For kernels: what `Noise(None, ...).uniform(stream, 2)` gives one episode."""
    first, second = _philox(0, episode, step, 0, stream + _TRUTH_STREAMS)
    return _open_unit_interval(first), _open_unit_interval(second)


@kernel
def _fill(seed: int, stream: int, episodes: Array, step: int, normal: bool, out: Array) -> None:
    for draw in range(len(out) // 2):
        even, odd = out[2 * draw], out[2 * draw + 1]
        for lane in range(len(episodes)):
            first, second = _philox(seed, episodes[lane], step, draw, stream)
            even[lane], odd[lane] = _open_unit_interval(first), _open_unit_interval(second)
        for lane in range(len(episodes) if normal else 0):  # Box-Muller
            radius = math.sqrt(-2.0 * log(even[lane]))
            sine, cosine = sincos(2.0 * math.pi * odd[lane])
            even[lane], odd[lane] = radius * cosine, radius * sine


class Noise:
    """The draws of some episodes at one step. A `seed` of None is the ground truth's noise."""

    __slots__ = ("episodes", "seed", "step")

    def __init__(self, seed: int | None, episodes: Array) -> None:
        self.seed = seed
        self.episodes = episodes
        self.step = 0

    def _draw(self, stream: int, count: int, episodes: Array, normal: bool) -> Array:
        out = np.empty((count + count % 2, len(episodes)))
        if self.seed is None:
            _fill(0, stream + _TRUTH_STREAMS, episodes, self.step, normal, out)
        else:
            _fill(self.seed, stream, episodes, self.step, normal, out)
        return out[:count]

    def uniform(self, stream: int, count: int) -> Array:
        """(count, lanes) numbers in the open interval (0, 1)."""
        return self._draw(stream, count, self.episodes, False)

    def normal(self, stream: int, count: int) -> Array:
        return self._draw(stream, count, self.episodes, True)

    def entropy(self, stream: int, lanes: int | None = None) -> Any:
        """Four 32-bit words for each of the first `lanes` lanes, to seed other generators."""
        words = self._draw(stream, 4, self.episodes[:lanes], False).T * 2**32
        return words.astype(np.int64).tolist()

    def reset_seeds(self) -> list[int]:
        """A 32-bit number per lane for an env's own `reset(seed=...)`.

        Random ones would collide within 100,000 episodes. These count up from offsets that the
        golden ratio spreads apart, so nearby seeds and the truth use separate ranges.
        """
        offset = 0 if self.seed is None else (self.seed + 1) * 0x9E3779B97F4A7C15 % 2**64 >> 32
        return ((self.episodes + offset) % 2**32).tolist()
