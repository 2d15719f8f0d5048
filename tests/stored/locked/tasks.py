"""The code behind the locked configs. The lock files hold its checksum, so it is never edited."""

import random

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli import BaseRewardFunction, BaseStateTransitionFunction, SimpleEnv


class Stock(SimpleEnv):
    state_dim, n_actions, max_steps = 2, 3, 30

    def reset(self, rng, start_state=None):
        self.stock = int(rng.integers(1, 9))
        return [self.stock, rng.random()]

    def step(self, action, rng):
        sold = min(self.stock, int(rng.integers(4)))
        self.stock += action - sold
        return [self.stock, rng.random()], sold - 0.25 * action, self.stock == 0, {"sold": sold}


class Drunk(gymnasium.Env):
    """Draws from its own generator, a private one and both global ones."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float32)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self):
        self.private = np.random.default_rng(3)

    def look(self):
        return np.array([self.private.random(), np.random.rand(), random.random()], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.look(), {}

    def step(self, action):
        return self.look(), float(action[0]), self.np_random.random() < 0.1, False, {}


class Gust(BaseStateTransitionFunction):
    def step(self, state, action):
        return 0.5 * state + action[0] + self.random_.uniform(-1, 1, self.state_dim)


class BatchGust(BaseStateTransitionFunction):
    def step_batch(self, states, actions):
        return 0.5 * states + actions[:, :1] + self.random_.uniform(-1, 1, states.shape)


class Gap(BaseRewardFunction):
    def mean_reward_function(self, state, action):
        return state[0] * action[1] - state[1]


def lean(obs):
    return np.where(obs[:, 2:3] > 0, [0.25, 0.75], [0.75, 0.25])


def tilt(obs):
    return np.stack([-obs[:, 3], obs[:, 3]], axis=1)
