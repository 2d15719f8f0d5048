"""Policies that remember their episode."""

import numpy as np


class Pid:
    def reset(self):
        self.integral, self.previous = 0.0, None

    def __call__(self, obs):
        error = float(obs[2] + 0.02 * obs[0] + 0.1 * obs[1])
        slope = 0.0 if self.previous is None else error - self.previous
        self.integral, self.previous = self.integral + error, error
        push = error + 0.02 * self.integral + 12 * slope + 0.1 * obs[3]
        return [-push, push]


class Sticky:
    """Has no reset, so each episode needs a new one."""

    def __init__(self, stay):
        self.stay, self.last = stay, None

    def __call__(self, obs):
        if self.last is None:
            return np.array([0.5, 0.5])
        return np.where(np.arange(2) == self.last, self.stay, 1 - self.stay)

    def observe(self, action, reward):
        self.last = action


class WinStay(Sticky):
    """Repeats an action that paid, and mostly changes one that did not."""

    def observe(self, action, reward):
        self.last = action if reward > 0 else 1 - action


class Forgetful(Sticky):
    def reset(self):
        pass


class SharedMemory(Sticky):
    seen = []  # noqa: RUF012

    def reset(self):
        self.seen.clear()

    def observe(self, action, reward):
        self.seen.append(action)

    def __call__(self, obs):
        share = (1 + sum(self.seen)) / (2 + len(self.seen))
        return [1 - share, share]


class Smooth:
    """Aims at half of the last action that the env got."""

    def reset(self):
        self.last = np.zeros(1)

    def __call__(self, obs):
        return 0.5 * self.last, 1.5

    def observe(self, action, reward):
        self.last = action
