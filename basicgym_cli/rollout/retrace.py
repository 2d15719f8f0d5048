"""Taking logged actions again, to see what the log leaves out."""

from collections.abc import Iterator

import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.types import Observation, Rows
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.rollout.loop import only_lanes


def retrace(env: BatchEnv, seed: int, rows: Rows) -> Iterator[tuple[Array, Array, Observation]]:
    """For each step: its rows, and the env's state and observation there.

    `rows` holds whole episodes. The env must be compiled, so that each of them replays alone.
    """
    at, actions = np.flatnonzero(rows["step"] == 0), env.spec.actions
    stops, noise = np.append(at[1:], len(rows["step"])), Noise(seed, rows["episode"][at])
    state, obs, *_ = env.reset(noise)
    while len(at):
        yield at, state, obs
        action = rows["action"].take(at, axis=-1)
        step = env.step(state, action if actions.discrete else actions.clip(action), noise)
        if (step.reward != rows["reward"][at]).any():
            raise UsageError("this env does not give the rewards that the dataset holds")
        going = np.flatnonzero(at + 1 < stops)
        at, stops, state, noise.episodes = only_lanes((at + 1, stops, state, noise.episodes), going)
        obs, noise.step = only_lanes(step.obs, going), noise.step + 1
