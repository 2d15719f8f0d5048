"""BasicEnv: SCOPE-RL's synthetic task, with built-in or custom transitions and rewards."""

from typing import Annotated, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import model_validator

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Start, Step
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.core.params import (
    ActionCount,
    AnyCase,
    Deviation,
    Dimensions,
    Matrix,
    Steps,
    WorldSeed,
    key,
)
from basicgym_cli.core.spaces import Field
from basicgym_cli.core.types import Observation
from basicgym_cli.envs.basic.custom import CustomReward, CustomTransition, UserClass
from basicgym_cli.envs.basic.rules import (
    BilinearReward,
    BilinearTransition,
    Reward,
    around,
    to_unit_length,
)
from basicgym_cli.envs.params import BuiltInParams
from basicgym_cli.numerics import noise as streams
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.linalg import world_normals
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.usercode.loader import Code, Loader


class BasicParams(BuiltInParams):
    """BasicEnv, under SCOPE-RL's parameter names."""

    step_per_episode: Steps = key("Steps until the episode terminates.", 10)
    state_dim: Dimensions = key("Size of the state and of the observation.", 5)
    action_type: Annotated[Literal["continuous", "discrete"], AnyCase] = key(
        "Continuous actions lie in [-1, 1]; a discrete one stands for a row of action_context.",
        "continuous",
    )
    n_actions: ActionCount = key("Number of discrete actions.", 10)
    action_dim: Dimensions = key("Size of a continuous action, or of a discrete one's context.", 3)
    action_context: Matrix | None = key(
        "n_actions rows of action_dim numbers; drawn if absent.", None
    )
    reward_type: Annotated[Literal["continuous", "binary"], AnyCase] = key(
        "Rewards are normal around their mean, or Bernoulli.", "continuous"
    )
    reward_std: Deviation = key("Standard deviation of continuous rewards.", 0.0)
    obs_std: Deviation = key("Standard deviation of the noise on observations.", 0.0)
    StateTransitionFunction: Code | None = key("Your own transition class.", None)
    RewardFunction: Code | None = key("Your own reward class.", None)
    random_state: WorldSeed = key("Seed of the transition's and reward's coefficients.", 12345)

    @model_validator(mode="after")
    def _check_context_shape(self) -> Self:
        rows = self.action_context
        if rows is not None and [len(row) for row in rows] != [self.action_dim] * self.n_actions:
            wanted = f"n_actions ({self.n_actions}) rows of action_dim ({self.action_dim}) numbers"
            raise ConfigError(f"must be {wanted}", "action_context")
        return self

    def rules(self, loader: Loader) -> BatchEnv:
        return Basic(self, loader)


class Basic(BatchEnv):
    def __init__(self, params: BasicParams, loader: Loader) -> None:
        self._size, self._obs_std = params.state_dim, params.obs_std
        world = {
            "state_dim": params.state_dim,
            "action_dim": params.action_dim,
            "random_state": params.random_state,
        }
        with under("StateTransitionFunction"):
            code = params.StateTransitionFunction
            self.transition = (
                CustomTransition(code, loader, world) if code else BilinearTransition(**world)
            )
        with under("RewardFunction"):
            code, kind, std = params.RewardFunction, params.reward_type, params.reward_std
            self.reward: Reward = (
                CustomReward(code, loader, {**world, "reward_type": kind, "reward_std": std})
                if code
                else BilinearReward(kind == "binary", std, **world)
            )
        self.parts = (self.transition, self.reward)

        self.context: Array | None = None  # (action_dim, n_actions)
        if params.action_type == "discrete":
            generator = np.random.RandomState(params.random_state)
            shape = params.n_actions, params.action_dim
            rows = params.action_context or world_normals(generator, *shape)
            self.context = np.array(rows, np.float64).T.copy()
            actions = Actions(spaces.Discrete(params.n_actions))
        else:
            actions = Actions(spaces.Box(-1, 1, (params.action_dim,), np.float32))
        bound = np.inf if params.obs_std or params.StateTransitionFunction else 1.0
        self.spec = EnvSpec(
            spaces.Box(-bound, bound, (self._size,), np.float32),
            actions,
            last_step=params.step_per_episode,
            fixed_length=True,
            action_context=None if self.context is None else self.context.T,
            state_field=Field("state", (self._size,), "float64"),
            expected_reward="exact" if self.reward.mean_is_exact else "nominal",
        )

    def _observe(self, state: Array, noise: Noise, stream: int) -> Observation:
        if not self._obs_std:
            return (state.astype(np.float32),)
        seen = np.empty(state.shape, np.float32)
        normals = noise.normal(stream, self._size)
        around(state.ravel(), self._obs_std, normals.ravel(), seen.ravel())
        return (seen,)

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        if start is None:
            start = noise.normal(streams.START, self._size)
            to_unit_length(start, np.empty(start.shape[1]), start)
        return Start(start, self._observe(start, noise, streams.START_OBSERVATION))

    def _vectors(self, action: Array) -> Array:
        return action.astype(np.float64) if self.context is None else self.context.take(action, 1)

    def contradictions(self, state: Array, action: Array) -> list[str]:
        shapes = ((self.transition, (self._size,)), (self.reward, ()))
        custom = [(part, shape) for part, shape in shapes if isinstance(part, UserClass)]
        found = (part.contradiction(state, self._vectors(action), shape) for part, shape in custom)
        return list(filter(None, found))

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        vectors = self._vectors(action)
        reward, mean = self.reward.sample(state, vectors, noise)
        self.transition.advance(state, vectors, noise)
        terminated = np.zeros(len(reward), np.bool_)
        if noise.step + 1 == self.spec.last_step:
            terminated[:] = True
        return Step(self._observe(state, noise, streams.OBSERVATION), reward, terminated, mean)

    def expert(self) -> Base:
        return self.reward.expert(self.context)
