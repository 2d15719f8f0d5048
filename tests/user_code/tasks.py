"""Envs with masks, with vector rewards, and on arrays."""

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli import ArrayEnv, SimpleEnv


class Lights(gymnasium.Env):
    """Only a light that is off may be switched on. The mask is one buffer, reused."""

    action_space, observation_space = spaces.Discrete(4), spaces.MultiBinary(4)

    def __init__(self, form="info"):
        self.form, self.off = form, np.ones(4, np.int8)
        if form == "method":
            self.action_masks = lambda: [bool(flag) for flag in self.off]

    def _info(self):
        forms = {"info": self.off, "indices": np.flatnonzero(self.off), "none": 0 * self.off}
        forms["short"] = self.off[1:]
        return {"action_mask": forms[self.form]} if self.form in forms else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.off[:] = 1
        self.off[self.np_random.integers(4)] = 0
        return self.off, self._info()

    def step(self, action):
        assert self.off[action], "an illegal action"
        self.off[action] = 0
        return self.off, float(action), not self.off.any(), False, self._info()


class Dials(gymnasium.Env):
    """The first dial may not be 0, and the second must not be 1."""

    observation_space = spaces.Discrete(1)

    def __init__(self, counts, form):
        self.action_space, self.form = spaces.MultiDiscrete(counts), form

    def action_masks(self):
        first, second = (np.arange(n) != i for i, n in enumerate(self.action_space.nvec))
        joined = {"flat": np.append(first, second), "joint": np.outer(first, second).ravel()}
        return joined.get(self.form, (first, second))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}


class TwoGoals(SimpleEnv):
    state_dim, actions, max_steps = 1, ("work", "rest"), 6

    def reset(self, rng, start_state=None):
        self.money = rng.random()
        return self.money

    def step(self, action, rng):
        self.money += action == "work"
        return self.money, np.array([action == "work", action == "rest"], float), False


def worst(reward):
    return reward.min() - 1


class Repeat(gymnasium.Wrapper):
    def __init__(self, env, times):
        super().__init__(env)
        self.times = times

    def step(self, action):
        total = 0.0
        for _ in range(self.times):
            obs, reward, terminated, truncated, info = self.env.step(action)
            total += reward
            if terminated or truncated:
                break
        return obs, total, terminated, truncated, info


class NeverLeft(gymnasium.Wrapper):
    def action_masks(self):
        return np.arange(self.action_space.n) > 0


class Drift(ArrayEnv):
    """A noisy walk that ends at a distance of 3. The second component counts the steps."""

    state_dim, actions, max_steps = 2, (-1.0, 1.0), 20

    def noise(self, states, rng):
        return rng.normal(0, 0.5, len(states))

    def reset(self, n, rng):
        return np.column_stack([rng.uniform(-1, 1, n), np.zeros(n)])

    def step(self, states, actions, rng):
        states[:, 0] += actions + self.noise(states, rng)
        states[:, 1] += 1
        return states, -np.abs(states[:, 0]), np.abs(states[:, 0]) > 3


class SimpleDrift(SimpleEnv):
    state_dim, actions, max_steps = 2, (-1.0, 1.0), 20

    def reset(self, rng, start_state=None):
        self.x, self.steps = rng.uniform(-1, 1), 0
        return self.x, self.steps

    def step(self, action, rng):
        self.x, self.steps = self.x + action + rng.normal(0, 0.5), self.steps + 1
        return (self.x, self.steps), -abs(self.x), abs(self.x) > 3


class Stock(ArrayEnv):
    """Integer states that index a table, a mask, and an observation that hides the level."""

    state_dim, n_actions, max_steps = 1, 3, 8
    prices = np.array([5.0, 3.0, 2.0, 1.0])

    def reset(self, n, rng):
        return rng.integers(0, 4, n)

    def action_masks(self, states):
        return states + np.arange(3) < 4

    def observe(self, states):
        return states[:, 0] > 1

    def step(self, states, actions, rng):
        full = states[:, 0] + actions
        return np.maximum(full - rng.integers(0, 2, len(full)), 0), self.prices[full], False


class Steer(ArrayEnv):
    state_dim, action_low, action_high, max_steps = 2, (-1, -2), (1, 2), 3

    def reset(self, n, rng):
        return rng.normal(size=(n, 2))

    def step(self, states, actions, rng):
        return states + actions, -1, False
