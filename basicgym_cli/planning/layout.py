"""How a dataset's episodes are cut into files, batches and row groups.

The cuts follow from the config alone, never from the number of workers. For compiled code they are
only tuning. Python code may draw or round differently in another batch, so there the batch, and
the life of an env instance, are powers of two that files never split.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from basicgym_cli.core.contracts import SAMPLE_LANES, BatchEnv, Policy, fewest_lanes
from basicgym_cli.dataset.columns import row_bytes
from basicgym_cli.dataset.digest import piece_episodes, power_of_two_below
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.loop import declared_horizon, roll, taped_fields
from basicgym_cli.rollout.tape import Tape

_MIB = 1 << 20
_TAPE_BYTES, _LONG_TAPE_BYTES = 48 * _MIB, 128 * _MIB
_CACHE_BYTES = 2 * _MIB  # a step's arrays should stay in the core's own cache
_ENOUGH_LANES, _MOST_LANES = 256, 8192  # with too few, the loop costs more than the kernels
_FILES = 32  # to share among workers, where the dataset is large enough
_FILE_ROWS, _FILE_BYTES = 5_000_000, 512 * _MIB
_INFO_FILE_ROWS = 200_000  # a file with info columns is held in memory whole
_TRIAL_STEPS = 2000


def cuts(episodes: range, size: int) -> Iterator[range]:
    return (episodes[start : start + size] for start in range(0, len(episodes), size))


@dataclass(frozen=True)
class Batching:
    lanes: int  # episodes rolled side by side
    lifetime: int  # episodes between renewals of env instances; no task starts inside it


def batching(
    env: BatchEnv, policy: Policy, episodes: int, length: float, step_bytes: int
) -> Batching:
    most = fewest_lanes(env, policy)
    obs_size = sum(field.size for field in env.fields)
    if most is None:
        per_action = env.actions.size if policy.weighs_every_action else min(env.actions.size, 16)
        in_cache = _CACHE_BYTES // (8 * (3 * obs_size + 4 * per_action))
        wanted = min(in_cache, _TAPE_BYTES / (length * step_bytes), _MOST_LANES)
        lanes = min(max(wanted, _ENOUGH_LANES), _LONG_TAPE_BYTES / (length * step_bytes))
        return Batching(max(1, int(lanes)), 1)
    episode_bytes = (declared_horizon(env) or 1000) * (
        32 + sum(field.nbytes for field in env.fields)
    )
    lanes = power_of_two_below(min(most, _TAPE_BYTES / episode_bytes))
    if not env.has_instances:
        return Batching(lanes, lanes)
    lifetime = power_of_two_below(min(episodes / 16, 64 * lanes if env.lanes != 1 else 1))
    # An instance may be slow to build, so each should get to take some hundred steps.
    worth_building = lifetime * (declared_horizon(env) or 50) / 400
    return Batching(power_of_two_below(min(lanes, lifetime, worth_building)), lifetime)


@dataclass(frozen=True)
class Layout:
    length: float  # of an episode, on average; an estimate unless it is fixed
    piece: int  # episodes; see dataset/digest.py
    batching: Batching
    part: int  # episodes put in order, and shown to the targets, at a time
    group_bytes: int  # a row group closes once it has this much
    file: int  # episodes


def needs_trial(setup: Setup) -> bool:
    steps, config = declared_horizon(setup.env), setup.config
    if steps is None:
        return True
    is_small = config.episodes * steps <= min(
        _fewest_file_rows(setup), config.output.rows_per_file or _FILE_ROWS
    )
    return not (setup.env.fixed_length or is_small or config.episodes == 1)


def trial_length(setup: Setup) -> float:
    """The mean length of the first few episodes."""
    env, steps, tape = setup.env, declared_horizon(setup.env), Tape([])
    total, cut = setup.config.episodes, _TRIAL_STEPS if steps else None
    count = min(env.lanes, 8 if steps else 2, total // 16 + 1) if env.lanes else min(total, 128)
    try:
        roll(env, setup.behavior, setup.config.seed, range(count), tape, cut)
    finally:
        env.renew()
    was_cut = tape.lengths == _TRIAL_STEPS
    return float(np.where(was_cut, steps or _TRIAL_STEPS, tape.lengths).mean())


def _fewest_file_rows(setup: Setup) -> float:
    """Less work than this is not worth a file and a task."""
    lanes, size = fewest_lanes(setup.env, *setup.policies.values()), row_bytes(setup.fields)
    if lanes is None:
        return 32 * _MIB / size
    return min(5000 if lanes <= SAMPLE_LANES else 100_000, 16 * _MIB / size)


def lay_out(setup: Setup, length: float) -> Layout:
    env, config, size = setup.env, setup.config, row_bytes(setup.fields)
    piece = piece_episodes(config.episodes, declared_horizon(env), setup.fields)
    taped = row_bytes(taped_fields(env, setup.behavior, config.record))
    batch = batching(env, setup.behavior, config.episodes, length, taped)
    # Each column of a row group has a fixed cost, so wide tables get larger groups.
    group_bytes = min(max(8 * _MIB, sum(len(f.columns) for f in setup.fields) << 15), 48 * _MIB)
    if setup.compiled:
        part = piece * max(1, int(group_bytes / (length * size * piece)))
        lanes = batch.lanes // piece * piece or power_of_two_below(batch.lanes)
        batch = Batching(lanes, 1)
    else:
        if batch.lifetime == 1 and not env.has_instances:  # only a target is Python code
            lanes = power_of_two_below(
                min(1024, _TAPE_BYTES / ((declared_horizon(env) or 1000) * taped))
            )
            batch = Batching(lanes, lanes)
        part = power_of_two_below(group_bytes / ((declared_horizon(env) or 100) * size))
    shared = max(config.episodes * length / _FILES, _fewest_file_rows(setup))
    full_batch = min(batch.lanes, config.episodes / 4) * length if setup.compiled else 0
    rows = config.output.rows_per_file or max(
        min(shared, _FILE_ROWS, _FILE_BYTES / size), full_batch
    )
    rows = min(rows, _INFO_FILE_ROWS) if "info" in config.record and env.has_instances else rows
    unit = max(piece, batch.lifetime)
    file = unit * max(
        1, round(min(rows, 2**62) / length / unit), -(-config.episodes // (100_000 * unit))
    )
    if setup.compiled and (count := min(file, config.episodes)) > batch.lanes >= piece:
        # Equal batches: a small last one would take as many steps as a full one.
        batches = math.ceil(count / batch.lanes - 0.3)
        batch = Batching(piece * math.ceil(count / batches / piece), 1)
    return Layout(length, piece, batch, part, group_bytes // 2, file)
