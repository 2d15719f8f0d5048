"""A d3rlpy ReplayBuffer over flat arrays: no Python object per row, and no transition lost."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.errors import UsageError, require
from basicgym_cli.dataset.reader import Arrays, Reader
from basicgym_cli.numerics.arrays import Array


class _Block(NamedTuple):
    """Whole episodes. d3rlpy drops a timed-out episode's last row, so such a one has a spare."""

    inputs: list[Array]
    actions: Array
    rewards: Array
    lengths: Array  # transitions, without the spare row
    terminated: Array
    starts: Array


def _block(dataset: Reader, arrays: Arrays) -> _Block:
    last = np.flatnonzero(arrays["terminated"] | arrays["truncated"])
    terminated = arrays["terminated"][last]
    cut, lengths = last[~terminated], np.diff(last, prepend=-1)

    def with_spares(values: Array, spares: Array | int) -> Array:
        return np.insert(values, cut + 1, spares, axis=0) if len(cut) else values

    fields, actions = dataset.obs_fields, dataset.actions
    obs = [
        with_spares(arrays[f.name], arrays[f"next_{f.name}"][cut] if len(cut) else 0)
        for f in fields
    ]
    action: Array = arrays["action"].reshape(len(arrays["reward"]), -1)
    if dataset.logs_unclipped_actions:
        action = actions.clip(action.T).T  # what the env got
    reward = arrays["reward"].astype(np.float32)[:, None]
    sizes = lengths + ~terminated
    inputs = features.network_inputs(fields, obs)
    return _Block(
        # Transformers take views of a trajectory's tensors, which needs rows to be contiguous.
        [np.ascontiguousarray(part) for part in inputs],
        np.ascontiguousarray(with_spares(action, action[cut])),  # zero may be no action at all
        with_spares(reward, 0),
        lengths,
        terminated,
        sizes.cumsum() - sizes,
    )


class _Episodes(Sequence[Any]):
    """Makes each Episode when it is asked for, as views of the blocks."""

    def __init__(self, blocks: list[_Block], episode_class: type) -> None:
        self._blocks, self._episode_class = blocks, episode_class
        self._firsts = np.cumsum([0, *(len(block.lengths) for block in blocks)])
        self._appended: list[Any] = []

    def __len__(self) -> int:
        return int(self._firsts[-1]) + len(self._appended)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[i] for i in index]
        if index >= self._firsts[-1]:
            return self._appended[index - self._firsts[-1]]
        number = self._firsts.searchsorted(index, "right") - 1
        block, own = self._blocks[number], index - self._firsts[number]
        start, terminated = block.starts[own], bool(block.terminated[own])
        span = slice(start, start + block.lengths[own] + (not terminated))
        inputs = [part[span] for part in block.inputs]
        return self._episode_class(
            inputs[0] if len(inputs) == 1 else inputs,
            block.actions[span],
            block.rewards[span],
            terminated,
        )

    def note(self, episode: Any) -> None:
        if not self._appended or self._appended[-1] is not episode:
            self._appended.append(episode)


class _FlatBuffer:
    """d3rlpy's BufferProtocol. Online training may append to it."""

    def __init__(self, blocks: list[_Block], episode_class: type) -> None:
        self.episodes = _Episodes(blocks, episode_class)
        self._firsts = np.concatenate([[0], *(block.lengths for block in blocks)]).cumsum()
        self._stored = int(self._firsts[-1])
        self._appended: list[tuple[Any, int]] = []

    @property
    def transition_count(self) -> int:
        return self._stored + len(self._appended)

    def __len__(self) -> int:
        return self.transition_count

    def __getitem__(self, index: int) -> tuple[Any, int]:
        index = range(self.transition_count)[index]
        if index >= self._stored:
            return self._appended[index - self._stored]
        episode = int(self._firsts.searchsorted(index, "right")) - 1
        return self.episodes[episode], index - int(self._firsts[episode])

    def append(self, episode: Any, index: int) -> None:
        self._appended.append((episode, index))
        self.episodes.note(episode)


class _Slicer:
    """d3rlpy's trajectory slicer, without the action and reward of a spare row.

    Only scalers ask for that row, when they are fitted. Its observation is a real one, and stays.
    """

    def __init__(self, basic: Any) -> None:
        self._basic = basic

    def __call__(self, episode: Any, end_index: int, size: int) -> Any:
        trajectory = self._basic(episode, end_index, size)
        if end_index < episode.transition_count:
            return trajectory
        return dataclasses.replace(
            trajectory, actions=trajectory.actions[:-1], rewards=trajectory.rewards[:-1]
        )


def replay_buffer(dataset: Reader) -> Any:
    d3rlpy = require("d3rlpy", "d3rlpy")
    if not dataset.n_episodes:
        raise UsageError("the selection holds no episode")
    names = [field.name for field in dataset.obs_fields]
    names += [f"next_{name}" for name in names if dataset.metadata.summary.ends.truncated]
    names += ["action", "reward", "terminated", "truncated"]
    blocks = list(dataset.map_batches(lambda arrays: _block(dataset, arrays), names))
    buffer = _FlatBuffer(blocks, d3rlpy.dataset.Episode)
    first, kinds = buffer.episodes[0], d3rlpy.ActionSpace
    return d3rlpy.dataset.ReplayBuffer(
        buffer,
        trajectory_slicer=_Slicer(d3rlpy.dataset.BasicTrajectorySlicer()),
        observation_signature=first.observation_signature,
        action_signature=first.action_signature,
        reward_signature=first.reward_signature,
        # d3rlpy would guess both from the data, and wrongly.
        action_space=kinds.DISCRETE if dataset.actions.discrete else kinds.CONTINUOUS,
        action_size=dataset.actions.size,
    )
