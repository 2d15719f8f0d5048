"""A batch of one lane, as a gymnasium.Env."""

from typing import Any

import gymnasium
import numpy as np

from basicgym_cli.core.contracts import BatchEnv
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.types import Observation
from basicgym_cli.envs.adapters.drivers import GymDriver
from basicgym_cli.envs.track_picture import picture
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise


def _info(mask: Array | None) -> dict[str, Any]:
    return {} if mask is None else {"action_mask": mask[:, 0].astype(np.int8)}


class OneEpisode(gymnasium.Env[Any, Any]):
    """`reset(seed=s)` starts episode 0 of a dataset with `seed: s`, and later resets go on."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, env: BatchEnv, render_mode: str | None = None) -> None:
        self._env = env
        self.observation_space = self._env.spec.observation_space
        self.action_space = self._env.spec.actions.space
        if not self._env.spec.track:
            self.metadata = {"render_modes": []}
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError(f"this env has no render_mode {render_mode!r}")
        self.render_mode = render_mode
        self._noise: Noise | None = None
        self._actions = self._env.spec.actions
        self._scalar_obs = self.observation_space.shape == ()

    def _single(self, obs: Observation) -> Any:
        return obs[0][0, 0] if self._scalar_obs else obs[0].ravel()

    def _begin(self, noise: Noise) -> None:
        """Precedes each episode."""

    @property
    def state(self) -> Array:
        return self._env.visible_state(self._state)[:, 0].copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        if unknown := options.keys() - {"start_state"}:
            raise UsageError(f"unknown reset options {sorted(unknown)}. Allowed: start_state")
        if seed is None and self._noise is not None:
            self._noise = Noise(self._noise.seed, self._noise.episodes + 1)
        else:
            key = int(self.np_random.integers(2**63)) if seed is None else seed % 2**63
            self._noise = Noise(key, np.zeros(1, np.int64))
        start = options.get("start_state")
        start = None if start is None else self._env.parse_start(start)
        self._begin(self._noise)
        self._state, obs, self._mask, _ = self._env.reset(self._noise, start)
        return self._single(obs), _info(self._mask)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        noise, actions = self._noise, self._actions
        if noise is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if actions.discrete:
            index = action if type(action) is int else np.asarray(action).item()
            valid = 0 <= index < actions.size and index == int(index)
            valid = valid and (self._mask is None or self._mask[int(index), 0])
            lane: Array = np.array([index if valid else 0], np.int32)
        else:
            lane = np.array(action, np.float32).reshape(-1, 1)
            valid = len(lane) == actions.size and abs(sum(lane.ravel().tolist())) < np.inf
        if not valid:
            raise UsageError(f"{action!r} is not an action of {self.action_space}")
        step = self._env.step(self._state, lane, noise)
        noise.step, self._mask = noise.step + 1, step.mask
        return (
            self._single(step.obs),
            step.reward.item(),
            step.terminated.item(),
            step.truncated is not None and step.truncated.item(),
            _info(step.mask),
        )

    def get_actions(self) -> list[int]:
        """All discrete actions."""
        if not self._actions.discrete:
            raise UsageError("this env's actions are continuous; see action_space")
        return list(range(self._actions.size))

    def render(self) -> Any:
        track = self._env.spec.track
        return picture(track, *self.state[:2]) if track else None


def one_episode_driver(env: BatchEnv, name: str) -> GymDriver:
    """The env as `gymnasium.make` would give it, for wrappers to go around."""
    single: gymnasium.Env[Any, Any] = OneEpisode(env, "rgb_array" if env.spec.track else None)
    if env.spec.time_limit:
        single = gymnasium.wrappers.TimeLimit(single, env.spec.time_limit)
    driver = GymDriver(single)
    driver.name = name
    return driver
