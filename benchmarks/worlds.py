"""Custom classes for the benchmarks: a per-sample twin of the shipped ones, and an image task."""

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli import ArrayEnv, BaseRewardFunction, BaseStateTransitionFunction, SimpleEnv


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


class _Cart:
    """One task, written twice below: push a cart towards 0 in a gusty wind."""

    state_dim, n_actions, max_steps = 2, 3, 100


class SimpleCart(_Cart, SimpleEnv):
    def reset(self, rng, start_state=None):
        self.state = rng.uniform(-1, 1, 2)
        return self.state

    def step(self, action, rng):
        speed = 0.9 * self.state[1] + 0.1 * (action - 1) + 0.05 * rng.normal()
        self.state = np.array([self.state[0] + speed, speed])
        return self.state, -abs(self.state[0]), abs(self.state[0]) > 10


class ArrayCart(_Cart, ArrayEnv):
    def reset(self, n, rng):
        return rng.uniform(-1, 1, (n, 2))

    def step(self, states, actions, rng):
        speed = 0.9 * states[:, 1] + 0.1 * (actions - 1) + 0.05 * rng.normal(size=len(states))
        place = states[:, 0] + speed
        return np.column_stack([place, speed]), -np.abs(place), np.abs(place) > 10
