"""A d3rlpy ReplayBuffer over flat arrays: no Python object per row, and no transition lost."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import d3rlpy
import numpy as np
from d3rlpy.dataset import (
    BasicTrajectorySlicer,
    BasicTransitionPicker,
    Episode,
    ReplayBuffer,
    TransitionMiniBatch,
)

from basicgym_cli.core import features
from basicgym_cli.dataset.reader import Arrays, Reader, refuse_empty
from basicgym_cli.numerics.arrays import Array

_KEPT_EPISODES = 1 << 17  # making one takes longer than picking a transition from it


class _Rows(NamedTuple):
    """Whole episodes. d3rlpy drops a timed-out episode's last row, so such a one has a spare."""

    columns: list[Array]  # the network's inputs, then the actions, then the rewards
    lengths: Array  # transitions, without the spare row
    terminated: Array


def _block(dataset: Reader, arrays: Arrays) -> _Rows:
    last = np.flatnonzero(arrays["terminated"] | arrays["truncated"])
    terminated = arrays["terminated"][last]
    cut = last[~terminated]

    def with_spares(values: Array, spares: Array | int) -> Array:
        return np.insert(values, cut + 1, spares, axis=0) if len(cut) else values

    obs = [
        with_spares(arrays[f.name], arrays[f"next_{f.name}"][cut] if len(cut) else 0)
        for f in dataset.obs_fields
    ]
    action = dataset.executed(arrays["action"]).reshape(len(arrays["reward"]), -1)
    columns = [
        *features.network_inputs(dataset.obs_fields, obs),
        with_spares(action, action[cut]),  # zero may be no action at all
        with_spares(arrays["reward"].astype(np.float32)[:, None], 0),
    ]
    return _Rows(columns, np.diff(last, prepend=-1), terminated)


def _read(dataset: Reader) -> _Rows:
    names = [field.name for field in dataset.obs_fields]
    names += [f"next_{name}" for name in names if dataset.metadata.summary.ends.truncated]
    names += ["action", "reward", "terminated", "truncated"]
    blocks = dataset.map_batches(lambda arrays: _block(dataset, arrays), names)
    first, most = next(blocks), dataset.most_rows + dataset.n_episodes
    room = {str(i): np.empty((most, *c.shape[1:]), c.dtype) for i, c in enumerate(first.columns)}
    lengths, terminated = [], []

    def columns_of(block: _Rows) -> Arrays:
        lengths.append(block.lengths)
        terminated.append(block.terminated)
        return dict(zip(room, block.columns, strict=True))

    columns = dataset.stacked(map(columns_of, itertools.chain([first], blocks)), room)
    return _Rows(list(columns.values()), np.concatenate(lengths), np.concatenate(terminated))


def _one_or_list(inputs: list[Array]) -> Any:
    """d3rlpy takes a list only for an observation of several parts."""
    return inputs[0] if len(inputs) == 1 else inputs


class _Episodes(Sequence[Any]):
    """Makes each Episode when it is asked for, as views of the rows."""

    def __init__(self, rows: _Rows) -> None:
        self._rows, self._made = rows, dict[int, Any]()
        self.starts = np.concatenate([[0], rows.lengths + ~rows.terminated]).cumsum()
        self._appended: list[Any] = []

    def __len__(self) -> int:
        return len(self._rows.lengths) + len(self._appended)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[i] for i in index]
        if index >= len(self._rows.lengths):
            return self._appended[index - len(self._rows.lengths)]
        return self.stored(index)

    def stored(self, index: int) -> Any:
        if (episode := self._made.get(index)) is None:
            span = slice(self.starts[index], self.starts[index + 1])
            *inputs, actions, rewards = (column[span] for column in self._rows.columns)
            terminated = bool(self._rows.terminated[index])
            episode = Episode(_one_or_list(inputs), actions, rewards, terminated)
            if len(self._made) < _KEPT_EPISODES:
                self._made[index] = episode
        return episode

    def note(self, episode: Any) -> None:
        if not self._appended or self._appended[-1] is not episode:
            self._appended.append(episode)


class _Transitions(Sequence[Any]):
    """A batch's Transition objects, made only for the few algorithms that ask for them."""

    def __init__(self, buffer: _FlatBuffer, indices: Array) -> None:
        self._buffer, self._indices = buffer, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(_Transitions(self._buffer, self._indices[index]))
        return BasicTransitionPicker()(*self._buffer[self._indices[index]])


class _FlatBuffer:
    """d3rlpy's BufferProtocol. Online training may append to it."""

    def __init__(self, rows: _Rows) -> None:
        self.episodes, self._rows = _Episodes(rows), rows
        self._firsts = np.concatenate([[0], rows.lengths]).cumsum()
        self._stored = int(self._firsts[-1])
        self.appended: list[tuple[Any, int]] = []

    @property
    def transition_count(self) -> int:
        return self._stored + len(self.appended)

    def __len__(self) -> int:
        return self.transition_count

    def __getitem__(self, index: int) -> tuple[Any, int]:
        index = range(self.transition_count)[index]
        if index >= self._stored:
            return self.appended[index - self._stored]
        episode = int(self._firsts.searchsorted(index, "right")) - 1
        return self.episodes.stored(episode), index - int(self._firsts[episode])

    def append(self, episode: Any, index: int) -> None:
        self.appended.append((episode, index))
        self.episodes.note(episode)

    def batch(self, indices: Array) -> Any:
        """What BasicTransitionPicker gives for these stored transitions, in one gather."""
        episode = self._firsts.searchsorted(indices, "right") - 1
        step = indices - self._firsts[episode]
        row = self.episodes.starts[episode] + step
        is_terminal = self._rows.terminated[episode] & (step + 1 == self._rows.lengths[episode])

        def now(column: Array) -> Array:
            return column.take(row, axis=0).astype(np.float32, copy=False)

        def following(column: Array) -> Array:
            values = column.take(row + ~is_terminal, axis=0)
            values[is_terminal] = 0
            return values.astype(np.float32, copy=False)

        *inputs, actions, rewards = self._rows.columns
        return TransitionMiniBatch(
            observations=_one_or_list(list(map(now, inputs))),
            actions=now(actions),
            rewards=now(rewards),
            next_observations=_one_or_list(list(map(following, inputs))),
            next_actions=following(actions),
            terminals=is_terminal.astype(np.float32)[:, None],
            intervals=np.ones((len(row), 1), np.float32),
            transitions=_Transitions(self, indices),
        )


class _GatheringBuffer(ReplayBuffer):
    def sample_transition_batch(self, batch_size: int) -> Any:
        if self.buffer.appended or type(self.transition_picker) is not BasicTransitionPicker:
            return super().sample_transition_batch(batch_size)
        # The same draws as d3rlpy's, which takes them one at a time.
        return self.buffer.batch(np.random.randint(self.transition_count, size=batch_size))


class _Slicer:
    """A trajectory slicer, without the action and reward of a spare row.

    Only scalers ask for that row, when they are fitted. Its observation is a real one, and stays.
    """

    def __init__(self, slicer: Any) -> None:
        self._slicer = slicer

    def __call__(self, episode: Any, end_index: int, size: int) -> Any:
        trajectory = self._slicer(episode, end_index, size)
        if end_index < episode.transition_count:
            return trajectory
        return dataclasses.replace(
            trajectory, actions=trajectory.actions[:-1], rewards=trajectory.rewards[:-1]
        )


def replay_buffer(dataset: Reader, transition_picker: Any, trajectory_slicer: Any) -> Any:
    refuse_empty(dataset)
    buffer = _FlatBuffer(_read(dataset))
    first, kinds = buffer.episodes[0], d3rlpy.ActionSpace
    return _GatheringBuffer(
        buffer,
        transition_picker=transition_picker,
        trajectory_slicer=_Slicer(trajectory_slicer or BasicTrajectorySlicer()),
        observation_signature=first.observation_signature,
        action_signature=first.action_signature,
        reward_signature=first.reward_signature,
        # d3rlpy would guess both from the data, and wrongly.
        action_space=kinds.DISCRETE if dataset.actions.discrete else kinds.CONTINUOUS,
        action_size=dataset.actions.size,
    )
