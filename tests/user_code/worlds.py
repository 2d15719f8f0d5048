"""Custom BasicEnv classes on basicgym's own bases, good and broken."""

import os
import signal
from multiprocessing import parent_process
from pathlib import Path

import numpy as np

from basicgym_cli import BaseRewardFunction, BaseStateTransitionFunction


class Drift(BaseStateTransitionFunction):
    def step(self, state, action):
        return 0.5 * state + action[0]


class BatchDrift(Drift):
    def step(self, state, action):
        raise AssertionError("the batch method replaces this one")

    def step_batch(self, states, actions):
        return 0.5 * states + actions[:, :1]


class DisagreeingDrift(Drift):
    def step_batch(self, states, actions):
        return 0.4 * states


class Vandal(BaseStateTransitionFunction):
    def step(self, state, action):
        state *= 0.5
        state += action[0]
        action[:] = 99
        return state


class OwnNoise(BaseStateTransitionFunction):
    def step(self, state, action):
        return self.random_.normal(size=self.state_dim)


class GlobalNoise(BaseStateTransitionFunction):
    def step(self, state, action):
        return np.random.normal(size=self.state_dim)


class BatchNoise(BaseStateTransitionFunction):
    def step_batch(self, states, actions):
        return self.random_.normal(size=states.shape)


class Unseeded(BaseStateTransitionFunction):
    def step(self, state, action):
        return np.random.default_rng().normal(size=self.state_dim)


class Clock(BaseStateTransitionFunction):
    """Counts steps in the state, and misbehaves on the third."""

    def __init__(self, state_dim, action_dim, fault):
        self.fault = fault

    def step(self, state, action):
        if state[0] != 101:
            return np.full_like(state, 101 if state[0] == 100 else 100)
        if self.fault == "raise":
            raise KeyError("no such gear")
        if self.fault == "exit":
            raise SystemExit(0)
        return {"nan": state * np.nan, "shape": state[1:], "none": None}[self.fault]


class Chatty(Drift):
    def step(self, state, action):
        print("hello from Python")
        os.write(1, b"hello from C\n")
        return state


class DiesOnce(OwnNoise):
    """Kills its worker after some calls, if it is the first to remove the file $TRIGGER."""

    calls = 0

    def step(self, state, action):
        self.calls += 1
        if self.calls == 12_000 and "TRIGGER" in os.environ and parent_process():
            try:
                Path(os.environ["TRIGGER"]).unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass
        return super().step(state, action)


class Level(BaseRewardFunction):
    def __init__(self, state_dim, action_dim, reward_type, reward_std, level):
        super().__init__(state_dim, action_dim, reward_type, reward_std)
        self.level = level

    def mean_reward_function(self, state, action):
        return self.level


class FirstComponent(BaseRewardFunction):
    def mean_reward_function(self, state, action):
        return action[0]


class Bowl(BaseRewardFunction):
    def mean_reward_batch(self, states, actions):
        return 1 + actions.sum(axis=1) - (actions**2).sum(axis=1)


AT_IMPORT = np.random.normal()


class UnseededWorld(BaseRewardFunction):
    def __init__(self, state_dim, action_dim):
        self.level = AT_IMPORT + np.random.normal() + np.random.default_rng().normal()

    def mean_reward_function(self, state, action):
        return self.level


SHARED = np.random.default_rng(0)


def gust(size):
    return SHARED.normal(size=size)


class HelperNoise(BaseStateTransitionFunction):
    def step(self, state, action):
        return gust(self.state_dim)
