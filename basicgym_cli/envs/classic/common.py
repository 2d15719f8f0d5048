"""What the classic control tasks share: a uniform start, then deterministic steps."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Start, Step
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.params import Steps, key
from basicgym_cli.core.spaces import Field
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise


class ClassicParams(BuiltInParams):
    max_episode_steps: Steps | None = key("Gymnasium's name for the time limit.", None)
    render_mode: str | None = key("Accepted as in Gymnasium; nothing is drawn.", None)


def box(low: Sequence[float], high: Sequence[float]) -> spaces.Box:
    return spaces.Box(np.array(low, np.float32), np.array(high, np.float32))


class Classic(BatchEnv):
    """A subclass gives the start box, `advance` and `control`, and perhaps `observe`."""

    start_low: Sequence[float]
    start_high: Sequence[float]

    def __init__(
        self, params: ClassicParams, observations: spaces.Box, actions: spaces.Box | spaces.Discrete
    ) -> None:
        self.spec = EnvSpec(
            observations,
            Actions(actions),
            time_limit=params.max_episode_steps,
            state_field=Field("state", (len(self.start_low),), "float64"),
        )

    @abstractmethod
    def advance(self, state: Array, action: Array, reward: Array, terminated: Array) -> None:
        """Move `state` one step, and fill in `reward` and `terminated`."""

    @abstractmethod
    def control(self, obs: Array, out: Array) -> None:
        """Write the expert's action for each lane."""

    def observe(self, state: Array) -> Array:
        return state.astype(np.float32)

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        if start is None:
            low, high = np.array([self.start_low, self.start_high])[:, :, None]
            start = low + (high - low) * noise.uniform(streams.START, len(low))
        return Start(start, (self.observe(start),))

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        reward, terminated = np.empty(state.shape[1]), np.empty(state.shape[1], np.bool_)
        self.advance(state, action, reward, terminated)
        return Step((self.observe(state),), reward, terminated, reward)

    def expert(self) -> Base:
        return _Controller(self.control, self.spec.actions.size)


class _Controller(Base):
    def __init__(self, control: Callable[[Array, Array], None], n_actions: int) -> None:
        self._control, self.n_actions = control, n_actions

    def best(self, inputs: Inputs) -> Array:
        action = np.empty(inputs.obs[0].shape[1], np.int32)
        self._control(inputs.obs[0], action)
        return action

    def center(self, inputs: Inputs) -> Array:
        action = np.empty((1, inputs.obs[0].shape[1]), np.float32)
        self._control(inputs.obs[0], action[0])
        return action
