"""The search for a rare event that one draw decides for a whole batch: `if rng.random() < 0.01`."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise

_STEPS, _STARTS = 900, 300
_SURE = 8.0  # standard errors, which chance does not reach


def _jumps(batches: Iterable[Array], lanes: int) -> Array:
    """Per component: whether, in some batch, equal lanes all lie far to one side of the usual."""
    sums = np.array([(values.sum(axis=1), np.vecdot(values, values)) for values in batches])
    means, squares = sums.swapaxes(0, 1) / lanes
    variances = (squares - means**2).clip(0)
    # A batch's own spread counts too, so that one lane's outlier is not taken for everyone's.
    errors = np.sqrt(np.maximum(variances, variances.mean(axis=0)) / lanes)
    rounding = 1e-5 * np.sqrt(squares.max(axis=0)) + 1e-7
    return np.asarray((abs(means - means.mean(axis=0)) > _SURE * errors + rounding).any(axis=0))


def shocked_column(env: BatchEnv, seed: int, copies: Sequence[tuple[Array, Array]]) -> str | None:
    """Each of `copies` is a state and an action, the same in every lane."""
    lanes = copies[0][0].shape[1]

    def noises(numbers: range) -> Iterator[Noise]:
        return (Noise(seed, np.arange(n * lanes, (n + 1) * lanes)) for n in numbers)

    def stepped(state: Array, action: Array, noise: Noise) -> Array:
        step = env.step(state, action, noise)
        return np.concatenate([[step.reward, step.terminated], state, *step.obs])

    starts = (env.reset(noise).state.astype(np.float64) for noise in noises(range(_STARTS)))
    if _jumps(starts, lanes).any():
        return "start"
    for number, (state, action) in enumerate(copies):
        own = noises(range(number, _STEPS, len(copies)))
        reward, ended, *seen = _jumps((stepped(state.copy(), action, n) for n in own), lanes)
        if any(seen) or reward or ended:
            return "next_obs" if any(seen) else "reward" if reward else "terminated"
    return None
