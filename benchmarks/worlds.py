"""Custom classes for the benchmarks: a per-sample twin of the shipped ones, and an image task."""

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli import BaseRewardFunction, BaseStateTransitionFunction


class Transition(BaseStateTransitionFunction):
    def __init__(self, state_dim, action_dim, random_state):
        super().__init__(state_dim, action_dim, random_state)
        self.push = self.random_.normal(size=(action_dim, state_dim))

    def step(self, state, action):
        return np.tanh(0.9 * state + action @ self.push)


class BatchTransition(Transition):
    step_batch = Transition.step


class Reward(BaseRewardFunction):
    def mean_reward_function(self, state, action):
        return state[0] - action @ action


class BatchReward(Reward):
    def mean_reward_batch(self, states, actions):
        return states[:, 0] - np.einsum("ij,ij->i", actions, actions)


class Painter(gymnasium.Env):
    observation_space = spaces.Box(0, 255, (84, 84, 3), np.uint8)
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.canvas = np.zeros((84, 84, 3), np.uint8)
        return self.canvas, {}

    def step(self, action):
        self.canvas[self.np_random.integers(84)] = 60 * action
        return self.canvas, 0.0, False, False, {}
