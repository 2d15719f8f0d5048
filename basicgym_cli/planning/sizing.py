"""The sizes of files, row groups and compiled batches. None changes a row, so all may be tuned.

They follow from the config alone, never from the number of workers, so that a run can resume.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.run_mode import ON_ARRAYS, PER_SAMPLE_LANES
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.dataset.digest import piece_episodes, power_of_two_below
from basicgym_cli.planning.batching import (
    Batching,
    batching_for_targets,
    cuts,
    fixed_batching,
    scored_episodes,
)
from basicgym_cli.planning.setup import Setup
from basicgym_cli.planning.task import running
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.tape import Tape

_MIB = 1 << 20
_TAPE_BYTES, _LONG_TAPE_BYTES = 48 * _MIB, 128 * _MIB
_CACHE_BYTES = 2 * _MIB  # a step's arrays should stay in the core's own cache
_ENOUGH_LANES, _MOST_LANES = 256, 8192  # with too few, the loop costs more than the kernels
_FILES, _MOST_FILES = 32, 100_000  # the first to share among workers, if there is enough to share
_FILE_ROWS, _FILE_BYTES = 5_000_000, 512 * _MIB
_LARGEST_FILE_BYTES = 4 << 30  # S3 copies at most 5 GB in one request
_INFO_FILE_ROWS = 200_000  # a file with info columns is held in memory whole
_TRIAL_STEPS, _TRIAL_EPISODES = 2000, 16
_APART_STEPS = 200
_LONG_LIFETIME = 2048  # episodes; a run with shorter lifetimes would not repay more instances


@dataclass(frozen=True)
class Layout:
    """How a dataset's episodes are cut."""

    episodes: int  # that it was made for; with `transitions`, only near the dataset's count
    length: float  # of an episode, on average; an estimate unless it is fixed
    piece: int  # episodes; see dataset/digest.py
    batching: Batching
    part: int  # episodes put in order, and shown to the targets, at a time
    group_bytes: int  # a row group closes once it has this much
    file: int  # episodes


def fastest_lanes(env: BatchEnv, policy: Policy, episode_bytes: float) -> int:
    """The size of a compiled batch whose episodes each take this much tape."""
    obs_size = sum(field.size for field in env.spec.fields)
    work = max((env.mode & policy.mode).lane_values, 4 * min(env.spec.actions.size, 16))
    in_cache = _CACHE_BYTES // (8 * (3 * obs_size + work))
    wanted = min(in_cache, _TAPE_BYTES / episode_bytes, _MOST_LANES)
    return max(1, int(min(max(wanted, _ENOUGH_LANES), _LONG_TAPE_BYTES / episode_bytes)))


def rolls_episodes_apart(setup: Setup, policies: Sequence[Policy]) -> bool:
    """Whether any batches give the same rows. To find out, the first policy runs some episodes."""
    env = setup.env
    if not all(policy.mode.batch_invariant for policy in policies):
        return False
    if not env.mode.keeps_instances:
        return env.mode.batch_invariant
    lanes = min(2, env.mode.batch_limit or 2, env.mode.most_instances or 2)
    tape, steps = Tape([]), 0
    with running(setup):
        for batch in cuts(range(_TRIAL_EPISODES), lanes):
            roll(env, policies[0], setup.config.seed, batch, tape, _APART_STEPS)
            if (steps := steps + tape.lengths.sum()) >= _APART_STEPS:
                break
        return env.keeps_episodes_apart()


def with_fastest_lanes(batching: Batching, setup: Setup, policies: Sequence[Policy]) -> Batching:
    """Fewer or more instances of an env, where that can change no row. The first policy acts."""
    env = setup.env
    if env.mode.builds_slowly and rolls_episodes_apart(setup, policies):
        return Batching(min(batching.lanes, 4), batching.lifetime)
    tape_bytes = _ENOUGH_LANES * (env.spec.horizon or 1000) * row_bytes(setup.taped)
    is_large = batching.lanes == PER_SAMPLE_LANES and batching.lifetime >= _LONG_LIFETIME
    if is_large and tape_bytes <= _TAPE_BYTES and _stays_as_new(setup, policies):
        return Batching(_ENOUGH_LANES, batching.lifetime)
    return batching


def _stays_as_new(setup: Setup, policies: Sequence[Policy]) -> bool:
    if not (setup.env.mode.keeps_instances and rolls_episodes_apart(setup, policies)):
        return False
    with running(setup):
        for batch in cuts(range(_TRIAL_EPISODES), 2):
            roll(setup.env, policies[0], setup.config.seed, batch, Tape([]), _TRIAL_STEPS)
        return setup.env.is_as_new()


def needs_trial(setup: Setup) -> bool:
    """Whether the layout depends on a length of episodes that only running some can tell."""
    spec, config = setup.env.spec, setup.config
    if spec.horizon is None:
        return True
    one_file = min(_fewest_file_rows(setup), config.output.rows_per_file or _FILE_ROWS)
    return not (
        spec.fixed_length or config.episodes == 1 or config.episodes * spec.horizon <= one_file
    )


def trial_length(setup: Setup) -> float:
    """The mean length of the first few episodes."""
    env, tape, total = setup.env, Tape([]), setup.config.episodes
    steps, limit = env.spec.horizon, env.mode.batch_limit
    count = min(limit, 8 if steps else 2, total // 16 + 1) if limit else min(total, 128)
    at_once = min(env.mode.most_instances or count, 4 if env.mode.builds_slowly else count)
    parts = []
    for batch in cuts(range(count), power_of_two_below(at_once) if at_once < count else count):
        roll(env, setup.behavior, setup.config.seed, batch, tape, steps and _TRIAL_STEPS)
        parts.append(tape.lengths)
    lengths = np.concatenate(parts)
    return float(np.where(lengths == _TRIAL_STEPS, steps or _TRIAL_STEPS, lengths).mean())


def _fewest_file_rows(setup: Setup) -> float:
    """Less work than this is not worth a file and a task."""
    limit, size = setup.mode.batch_limit, row_bytes(setup.fields)
    if limit is None:
        return 32 * _MIB / size
    is_on_arrays = (setup.mode & ON_ARRAYS).batch_limit == ON_ARRAYS.batch_limit
    return min(100_000 if is_on_arrays else 5000, 16 * _MIB / size)


def _file_episodes(setup: Setup, length: float, unit: int, least_rows: float = 0) -> int:
    """A multiple of `unit`."""
    config = setup.config
    shared = max(config.episodes * length / _FILES, _fewest_file_rows(setup))
    usual = min(shared, _FILE_ROWS, _FILE_BYTES / row_bytes(setup.fields))
    rows = config.output.rows_per_file or max(usual, least_rows)
    rows = min(rows, _INFO_FILE_ROWS if setup.env.spec.has_info else 2**62)
    rows = min(rows, _LARGEST_FILE_BYTES / row_bytes(setup.fields))
    fewest_units = math.ceil(config.episodes / (_MOST_FILES * unit))
    return unit * max(round(rows / length / unit), fewest_units)


def lay_out(setup: Setup, length: float) -> Layout:
    """The layout of a dataset whose episodes have about this length."""
    env, episodes, fields = setup.env, setup.config.episodes, setup.fields
    piece = piece_episodes(episodes, env.spec.horizon, fields)
    # Each column of a row group has a fixed cost, so wide tables get larger groups.
    group_bytes = min(max(8 * _MIB, sum(len(f.columns) for f in fields) << 15), 48 * _MIB)
    if not setup.mode.batch_invariant:
        batching = fixed_batching(env, setup.behavior, episodes)
        batching = batching or batching_for_targets(env.spec, setup.taped)
        batching = with_fastest_lanes(batching, setup, list(setup.policies.values()))
        file = _file_episodes(setup, length, max(piece, batching.lifetime))
        part = scored_episodes(env.spec, fields)
        return Layout(episodes, length, piece, batching, part, group_bytes // 2, file)
    lanes = fastest_lanes(env, setup.behavior, length * row_bytes(setup.taped))
    lanes = lanes // piece * piece or power_of_two_below(lanes)
    file = _file_episodes(setup, length, piece, min(lanes, episodes / 4) * length)
    if (count := min(file, episodes)) > lanes >= piece:
        # Equal batches: a small last one would take as many steps as a full one.
        batches = math.ceil(count / lanes - 0.3)
        lanes = piece * math.ceil(count / batches / piece)
    part = piece * max(1, int(group_bytes / (length * row_bytes(fields) * piece)))
    return Layout(episodes, length, piece, Batching(lanes, 1), part, group_bytes // 2, file)
