"""Foreign envs of each supported kind, good and broken."""

import random
import time

import gymnasium
import numpy as np
from gymnasium import spaces

from basicgym_cli import SimpleEnv


class Walk(gymnasium.Env):
    """Reuses its buffer and overwrites the action. The observation is (steps, noise, action)."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float32)
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, noise="own", stop=0.2):
        self.buffer, self.noise, self.stop = np.zeros(3, np.float32), noise, stop
        self.private = np.random.default_rng()

    def draw(self):
        sources = {"own": self.np_random, "numpy": np.random, "python": random}
        return sources.get(self.noise, self.private).random()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.buffer[:], self.ended = (0, self.draw(), 0), False
        return self.buffer, {}

    def step(self, action):
        assert not self.ended, "stepped after the end"
        self.buffer[:] = self.buffer[0] + 1, self.draw(), action[0]
        action[:] = 7
        self.ended = bool(self.buffer[1] < self.stop)
        info = {"count": int(self.buffer[0]), "deep": {"pair": [1.5, 2.5]}}
        if self.buffer[1] < 0.002:
            info["rare"] = "jackpot"
        return self.buffer, float(self.buffer[1]), self.ended, False, info


gymnasium.registry.pop("Walk-v0", None)
gymnasium.register("Walk-v0", Walk, max_episode_steps=6)


class Sampler(gymnasium.Env):
    """Observes samples of its space, and pays the sum of what it is given."""

    def __init__(self, observations="nested", actions="discrete"):
        image = spaces.Box(0, 255, (40, 44, 3), np.uint8)
        self.observation_space = {
            "nested": spaces.Dict(
                image=spaces.Box(0, 255, (4, 6, 3), np.uint8),
                pair=spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(0, 1, (2,), float)]),
                dials=spaces.MultiDiscrete([3, 5]),
                flags=spaces.MultiBinary(3),
            ),
            "image": image,
            "text": spaces.Text(5),
            "sequence": spaces.Sequence(spaces.Discrete(2)),
        }[observations]
        self.action_space = {
            "discrete": spaces.Discrete(3, start=5),
            "dict": spaces.Dict(a=spaces.Box(0, 1, (2,)), b=spaces.Box(2, 3, (1, 1))),
            "multi": spaces.MultiDiscrete([2, 3], start=[-1, 4]),
            "binary": spaces.MultiBinary([2, 2]),
            "integers": spaces.Box(np.array([-1, 0]), np.array([1, 3]), dtype=np.int32),
            "parts": spaces.Dict(a=spaces.Discrete(2, start=3), b=spaces.MultiBinary(2)),
            "mixed": spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1)),
            "too many": spaces.MultiBinary(200),
        }[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        parts = action.values() if isinstance(action, dict) else [action]
        reward = sum(float(np.sum(part)) for part in parts)
        return self.observation_space.sample(), reward, self.np_random.random() < 0.3, False, {}


def four_values():
    """Gym before 0.26: `seed`, a bare observation from `reset`, and one `done`."""
    import gym

    class Old:
        observation_space = gym.spaces.Box(0, 10, (1,), np.float32)
        action_space = gym.spaces.Discrete(2)

        def seed(self, seed):
            self.rng = np.random.RandomState(seed)

        def reset(self):
            self.steps = 0
            return np.zeros(1, np.float32)

        def step(self, action):
            self.steps += 1
            fell, late = self.rng.rand() < 0.2, self.steps == 4
            return [self.steps], 1, fell or late, {"TimeLimit.truncated": late and not fell}

    return Old()


def deepmind():
    import dm_env
    from dm_env import specs

    class Corridor(dm_env.Environment):
        def observation_spec(self):
            return {"steps": specs.Array((1,), np.float64), "odd": specs.Array((), bool)}

        def action_spec(self):
            return specs.DiscreteArray(2)

        def observe(self):
            return {"steps": np.array([self.steps], float), "odd": self.steps % 2 == 1}

        def reset(self):
            self.steps = 0
            return dm_env.restart(self.observe())

        def step(self, action):
            self.steps += 1
            end = dm_env.truncation if self.steps == 4 else dm_env.transition
            end = dm_env.termination if np.random.rand() < 0.2 else end
            return end(float(action), self.observe())

    return Corridor()


class Words(SimpleEnv):
    state_dim = 1

    def __init__(self, actions=("left", "right")):
        self.actions = actions

    def reset(self, rng, start_state=None):
        return [rng.normal()]

    def step(self, action, rng):
        return [rng.normal()], self.actions.index(action), rng.random() < 0.4, {"said": action}


class Throttle(SimpleEnv):
    state_dim, action_low, action_high, max_steps = 1, (0, -2), (1, 2), 3

    def reset(self, rng, start_state=None):
        return [0.0]

    def step(self, action, rng):
        return [action[0]], action[1], False


class Forever(SimpleEnv):
    state_dim, n_actions = 1, 2

    def reset(self, rng, start_state=None):
        return [0.0]

    def step(self, action, rng):
        return [0.0], 0.0, False


class Remembers(Forever):
    resets, max_steps = 0, 2

    def reset(self, rng, start_state=None):
        self.resets += 1
        return [self.resets]


class Broken(Forever):
    def __init__(self, result):
        self.result = result

    def step(self, action, rng):
        return {
            "nan": ([np.nan], 0.0, True),
            "shape": ([0.0, 0.0], 0.0, True),
            "reward": ([0.0], np.inf, True),
            "swapped": ([0.0], False, -1.5),
            "two flags": ([0.0], 0.0, False, True),
            "short": ([0.0], 0.0),
        }[self.result]


class UnseededWorld(Walk):
    def __init__(self):
        super().__init__()
        self.level = self.np_random.normal() + np.random.default_rng().normal() + random.random()

    def step(self, action):
        return self.buffer, self.level, True, False, {}


class Board(gymnasium.Env):
    """Pays 1 for the action that its observation shows, whatever the form of the two spaces."""

    def __init__(self, observations="grid", actions="discrete"):
        self.observation_space = {
            "grid": spaces.Box(0, 1, (4, 4)),
            "index": spaces.Discrete(2),
            "image": spaces.Box(0, 1, (40, 44, 3), np.uint8),
            "parts": spaces.Dict(cell=spaces.Discrete(2), grid=spaces.Box(0, 1, (2, 2))),
        }[observations]
        self.action_space = {
            "discrete": spaces.Discrete(2),
            "offset": spaces.Discrete(2, start=5),
            "multi": spaces.MultiDiscrete([1, 2]),
            "matrix": spaces.Box(-1, 1, (1, 2)),
            "dict": spaces.Dict(a=spaces.Box(-1, 1, (1,))),
        }[actions]

    def _shown(self, space):
        if isinstance(space, spaces.Dict):
            return {key: self._shown(part) for key, part in space.items()}
        return np.full(space.shape, self.side, space.dtype)[()]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.steps = int(self.np_random.integers(2)), 0
        return self._shown(self.observation_space), {}

    def step(self, action):
        assert action in self.action_space
        is_right = (spaces.flatten(self.action_space, action)[-1] > 0) == self.side
        self.side, self.steps = int(self.np_random.integers(2)), self.steps + 1
        return self._shown(self.observation_space), float(is_right), self.steps == 5, False, {}


SHARED = np.random.default_rng()


class SharedWalk(Walk):
    def draw(self):
        return SHARED.random()


class SpaceWalk(Walk):
    def __init__(self, seconds=0):
        super().__init__()
        time.sleep(seconds)

    def draw(self):
        return abs(self.action_space.sample()[0])
