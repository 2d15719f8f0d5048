"""The user's ArrayEnv behind the batch contract. All episodes take turns on one instance."""

from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import BatchEnv, Start, Step, UserObject
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, UserCodeError, blaming
from basicgym_cli.core.run_mode import ON_ARRAYS
from basicgym_cli.core.spaces import Field
from basicgym_cli.envs.adapters.env_spaces import declared_spaces
from basicgym_cli.envs.adapters.masks import flags, refuse_continuous, refuse_dead_ends
from basicgym_cli.envs.simple import ArrayEnv
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.usercode.loader import name_of
from basicgym_cli.usercode.results import finite, numbers
from basicgym_cli.usercode.seeding import generators_in, reseed, same_world

_TRIAL_EPISODES = 7  # unlike a usual state_dim, so that a transposed result shows
_MIXES = (
    "observe mixes the episodes of a batch: a state looks different alone. "
    "Give sums, means and norms an axis"
)
_SHARES_NOISE = (
    "observe gives a whole batch of episodes the same noise. "
    "Draw noise in the shape of the batch, as in size=states.shape"
)


def _by_episode(who: str, value: Any, lanes: int, width: int) -> Array:
    """Finite numbers, shaped (lane, width). An axis of length 1 may have been squeezed away."""
    shape = lanes, width
    squeezed = tuple(length for length in shape if length > 1) or (1,)
    given = squeezed if np.ndim(value) == 1 and 1 in shape else shape
    return finite(who, numbers(who, value, given).reshape(shape))


class Arrays(BatchEnv):
    own_mode = replace(ON_ARRAYS, batch_limit=8192)

    def __init__(self, env: ArrayEnv, masked: bool) -> None:
        self._env, self._name = env, name_of(env)
        self._rng = np.random.default_rng(0)
        self._generators = [self._rng, *generators_in(env)]
        states, actions = declared_spaces(env)
        self._size = int(env.state_dim)
        self._labels = None if actions.labels is None else np.array(actions.labels)
        if masked:
            refuse_continuous(actions)
            if not hasattr(env, "action_masks"):
                raise ConfigError(f"{self._name} has no method action_masks(states)", "action_mask")
        with same_world():
            first = self._first_states(_TRIAL_EPISODES)
            self._is_whole = first.dtype.kind in "iu"
            self._observes = type(env).observe is not ArrayEnv.observe
            with blaming(f"{self._name}.observe"):
                seen = np.shape(env.observe(self._own_copy(first.T)))
        width = seen[-1] if len(seen) > 1 else 1
        self.spec = EnvSpec(
            spaces.Box(-np.inf, np.inf, (width,), np.float32) if self._observes else states,
            actions,
            time_limit=env.max_steps,
            state_field=Field("state", (self._size,), "float64"),
            expected_reward=None,
            masked=masked,
        )

    def user_objects(self) -> list[UserObject]:
        return [UserObject(self._name, self._env)]

    def _own_copy(self, state: Array) -> Array:
        """The user's code may write into it, and may index with it if it began as integers."""
        states = state.T.astype(np.float64, order="C")
        return states.astype(np.int64) if self._is_whole and not (states % 1).any() else states

    def _first_states(self, lanes: int) -> Array:
        with blaming(who := f"{self._name}.reset"):
            return _by_episode(who, self._env.reset(lanes, self._rng), lanes, self._size)

    def _observe(self, state: Array) -> Array:
        if self._observes:
            with blaming(who := f"{self._name}.observe"):
                seen = self._env.observe(self._own_copy(state))
                state = _by_episode(who, seen, state.shape[1], self.spec.fields[0].size).T
        return state.astype(np.float32, order="C")

    def _mask(self, state: Array, has_ended: Array | bool) -> Array | None:
        if not self.spec.masked:
            return None
        with blaming(who := f"{self._name}.action_masks"):
            masks = self._env.action_masks(self._own_copy(state))  # type: ignore[attr-defined]
            masks = numbers(who, masks, (state.shape[1], self.spec.actions.size))
        return refuse_dead_ends(who, flags(who, masks) | np.reshape(has_ended, (-1, 1)))

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        reseed(self._generators, noise.entropy(streams.START, lanes=1)[0])
        if start is None:
            start = self._first_states(len(noise.episodes)).T.astype(np.float64, order="C")
        return Start(start, (self._observe(start),), self._mask(start, False))

    def _own_actions(self, action: Array) -> Array:
        if self._labels is not None:
            return self._labels[action]
        return (
            action.astype(np.int64)
            if self.spec.actions.discrete
            else action.T.astype(np.float64, "C")
        )

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        lanes, who = state.shape[1], f"{self._name}.step"
        reseed(self._generators, noise.entropy(streams.ENV_CODE, lanes=1)[0])
        with blaming(who):
            result = self._env.step(self._own_copy(state), self._own_actions(action), self._rng)
            if not isinstance(result, tuple | list) or len(result) != 3:
                raise UserCodeError(
                    f"{who} must return (states, rewards, done); it returned {result!r:.80}"
                )
            states, rewards, done = result
            state[:] = _by_episode(f"{who}, for its states,", states, lanes, self._size).T
            reward = _one_each(f"{who}, for its rewards,", rewards, lanes).astype(np.float64)
            done = _one_each(f"{who}, for done,", done, lanes)
        ended = done.astype(np.bool_)
        if done.dtype != np.bool_ and (done != ended).any():
            raise UserCodeError(
                f"{who} must return (states, rewards, done), with done true or false"
            )
        return Step((self._observe(state),), reward, ended, None, mask=self._mask(state, ended))

    def contradictions(self, state: Array, action: Array) -> list[str]:
        """The checks of `step` do not reach `observe`."""
        seen, again = self._observe(state), self._observe(state)
        if np.array_equal(seen, again):
            alone = np.hstack([self._observe(one[:, None]) for one in state.T])
            return [] if np.allclose(seen, alone, 1e-4, 1e-5) else [f"{self._name}.{_MIXES}"]
        copies = np.array([self._observe(state[:, :1].repeat(256, axis=1)) for _ in range(8)])
        is_shared = np.ptp(copies, axis=0).any(axis=1) & ~np.ptp(copies, axis=2).any(axis=0)
        return [f"{self._name}.{_SHARES_NOISE}"] if is_shared.any() else []


def _one_each(who: str, value: Any, lanes: int) -> Array:
    """One number may stand for all episodes, as in `return states, -1.0, False`."""
    return _by_episode(who, np.full(lanes, value) if np.ndim(value) == 0 else value, lanes, 1)[:, 0]
