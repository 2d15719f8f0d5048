"""The batches that define the data. A change to any number here changes users' rows.

Python code may draw or round differently in another batch, so its batches follow from the config
alone. They are powers of two, which files never split. What is free to tune is in sizing.py.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.spaces import Field, row_bytes
from basicgym_cli.dataset.digest import power_of_two_below
from basicgym_cli.rollout.loop import roll
from basicgym_cli.rollout.tape import Tape

_BATCH_BYTES = 48 << 20


def cuts(episodes: range, size: int) -> Iterator[range]:
    return (episodes[start : start + size] for start in range(0, len(episodes), size))


@dataclass(frozen=True)
class Batching:
    lanes: int  # episodes rolled side by side
    lifetime: int  # episodes between renewals of env instances; no task starts inside it


def fixed_batching(env: BatchEnv, policy: Policy, episodes: int) -> Batching | None:
    """How this many episodes must be rolled, or None if any batches give the same rows."""
    limit, horizon = (env.mode & policy.mode).batch_limit, env.spec.horizon
    if limit is None:
        return None
    episode_bytes = (horizon or 1000) * (32 + row_bytes(env.spec.fields))
    lanes = power_of_two_below(min(limit, _BATCH_BYTES / episode_bytes))
    if not env.mode.keeps_instances:
        return Batching(lanes, lanes)
    longest_life = 1 if env.mode.batch_limit == 1 else 64 * lanes
    lifetime = power_of_two_below(min(episodes / 16, longest_life))
    # An instance may be slow to build, so each should get to take some hundred steps.
    worth_building = lifetime * (horizon or 50) / 400
    at_once = min(lanes, lifetime, worth_building, env.mode.most_instances or lanes)
    return Batching(power_of_two_below(at_once), lifetime)


def batching_for_targets(spec: EnvSpec, taped: Sequence[Field]) -> Batching:
    """Where only a target is Python code. It is scored within each batch."""
    lanes = power_of_two_below(
        min(1024, _BATCH_BYTES / ((spec.horizon or 1000) * row_bytes(taped)))
    )
    return Batching(lanes, lanes)


def scored_episodes(spec: EnvSpec, fields: Sequence[Field]) -> int:
    """How many episodes of a batch a Python target is seeded for and shown at a time."""
    columns = sum(len(field.columns) for field in fields)
    room = min(max(8 << 20, columns << 15), _BATCH_BYTES)
    return power_of_two_below(room / ((spec.horizon or 100) * row_bytes(fields)))


def truth_task_episodes(env: BatchEnv, episodes: int) -> int:
    """A true value's sums are rounded once per task."""
    most = 2**14 if env.mode.batch_invariant else episodes / 16
    return power_of_two_below(min(2**22 / (env.spec.horizon or 1000), most))


def expected_episodes(env: BatchEnv, policy: Policy, seed: int, transitions: int) -> int:
    """About how many episodes hold this many rows, going by the first few."""
    if env.spec.fixed_length and env.spec.horizon:
        return math.ceil(transitions / env.spec.horizon)
    mode, tape, episodes, rows = env.mode & policy.mode, Tape([]), 0, 0
    lanes = (
        min(mode.batch_limit or 4, 4) if mode.keeps_instances else min(mode.batch_limit or 256, 256)
    )
    while episodes < 64 and rows < transitions / 16:
        roll(env, policy, seed, range(episodes, episodes + lanes), tape)
        episodes, rows = episodes + lanes, rows + int(tape.lengths.sum())
    return math.ceil(transitions * episodes / rows)
