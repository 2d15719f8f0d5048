"""Code that is sound, however suspect it looks."""

import enum
import functools
import os
import time
import weakref

import careless
import gymnasium
import numpy as np
from careless import Gym, Task, Treasure
from gymnasium import spaces, wrappers

from basicgym_cli import BaseRewardFunction, BaseStateTransitionFunction


class Clockwork(Task):
    def reset(self, rng, start_state=None):
        np.random.seed(0)  # a habit; nothing draws from it
        self.x = 0
        return [0]

    def step(self, action, rng):
        self.x += action
        return [self.x], 1.0, False


class Bookkeeper(Task):
    everyone = 0

    def __init__(self):
        self.episodes, self.history, self.cache = 0, [], {}

    def step(self, action, rng):
        Bookkeeper.everyone += 1
        self.history.append(time.time())
        return [rng.normal()], self.cache.setdefault(action, action * 2.0), False


@functools.cache
def distance(place):
    return float(np.sqrt(place))


class PureCache(Task):
    def step(self, action, rng):
        return [distance(int(rng.integers(500)))], 0.0, False


class FixedMaze(Task):
    def reset(self, rng, start_state=None):
        self.pay = np.random.default_rng(7).normal(size=2)
        return [0]

    def step(self, action, rng):
        return [rng.normal()], self.pay[action], False


class Levels(Task):
    def reset(self, rng, start_state=None):
        self.level = np.random.default_rng(int(rng.integers(20)))
        return [self.level.normal() + rng.normal()]


WEATHER = np.random.default_rng(0)


class ModuleGenerator(Task):
    def reset(self, rng, start_state=None):
        return [WEATHER.normal()]

    def step(self, action, rng):
        return [WEATHER.normal()], 0.0, False


class SeedsNumpyProperly(Gym):
    def reset(self, seed=None, options=None):
        np.random.seed(seed)
        return np.random.normal(size=1), {}

    def step(self, action):
        return np.random.normal(size=1), 0.0, True, False, {}


class DropsTheSeed(Gym):
    def reset(self, seed=None, options=None):
        return self.np_random.normal(size=1), {}


class SamplesItsSpace(Gym):
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), {}


class Slotted:
    __slots__ = ("draw",)

    def __init__(self):
        self.draw = functools.partial(np.random.default_rng().normal, 0, 1)


class HiddenGenerator(Task):
    def __init__(self):
        self.source = Slotted()

    def reset(self, rng, start_state=None):
        return [self.source.draw()]


def frozen():
    env = wrappers.NormalizeObservation(gymnasium.make("CartPole-v1"))
    env.update_running_mean = False
    return env


class Entropy(Task):
    def step(self, action, rng):
        return [rng.normal()], os.urandom(1)[0] % 2, False


class Stamped(Task):
    def step(self, action, rng):
        return [rng.normal()], 0.0, False, {"at": time.perf_counter_ns(), "cash": 2.0}


def timed():
    return wrappers.RecordEpisodeStatistics(gymnasium.make("CartPole-v1"))


class Rejection(BaseStateTransitionFunction):
    """How many numbers it draws depends on the other lanes."""

    def step_batch(self, states, actions):
        self.random_.normal(size=(states[:, 0] > 0).sum())
        return states + self.random_.standard_cauchy(states.shape)


class RareJumps(BaseStateTransitionFunction):
    calls = 0

    def step(self, state, action):
        self.calls += 1
        return state + 10 * (self.random_.random() < 0.01)


class Network(BaseRewardFunction):
    def mean_reward_batch(self, states, actions):
        weights = np.linspace(-1, 1, 5 * 64, dtype=np.float32).reshape(5, 64)
        return np.tanh(states.astype(np.float32) @ weights).sum(axis=1)


class Memoised:
    def __init__(self):
        self.known, self.calls = {}, 0

    def __call__(self, obs):
        self.calls += 1
        return np.array(
            [self.known.setdefault(o[2] > 0, [o[2] <= 0, o[2] > 0]) for o in obs], float
        )


def stable_softmax(obs):
    weights = np.exp(obs[:, :2].astype(float) - obs.max())
    return weights / weights.sum(axis=1, keepdims=True)


def jitter(obs):
    return obs[:, :1] + np.random.normal(size=(len(obs), 1))


class Repeat(gymnasium.Wrapper):
    def step(self, action):
        for _ in range(4):
            result = self.env.step(action)
            if any(result[2:4]):
                break
        return result


class ThinkFirst(gymnasium.Wrapper):
    """Only every second step reaches the env."""

    def reset(self, **options):
        self.obs, info = self.env.reset(**options)
        self.thinking = False
        return self.obs, info

    def step(self, action):
        self.thinking = not self.thinking
        return (self.obs, 0.0, False, False, {}) if self.thinking else self.env.step(action)


def wrapped(kind, outer=None):
    kinds = {"repeat": Repeat, "think": ThinkFirst, "count": wrappers.RecordEpisodeStatistics}
    env = kinds[kind](gymnasium.make("Pendulum-v1", max_episode_steps=40))
    return wrappers.TimeLimit(env, outer) if outer else env


class OldStep(Gym):
    def step(self, action):
        return np.ones(1), 1.0, True, {}


class OldBoth(OldStep):
    def reset(self):
        return np.zeros(1)


class Light(enum.IntEnum):
    RED, GREEN = 0, 1


class Talkative(Gym):
    observation_space = spaces.Box(0, 1, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.mass = self.np_random.random()
        return [self.mass], {"mass": self.mass, "simulator": self}

    def step(self, action):
        info = {"light": Light(action), "bank": {"cash": self.mass, "debt": 0}, "a.b": 1}
        return [0.0], 0.0, self.np_random.random() < 0.5, False, info


class Costly(Gym):
    def __init__(self, log, megabytes=0, seconds=0):
        self.table = np.ones(megabytes << 20, np.uint8)
        time.sleep(seconds)
        with open(log, "a") as file:
            file.write("built\n")


class Maze(Task):
    """Each reset draws the same walls and goal, and nothing else is random."""

    state_dim, n_actions, max_steps, slip = 3, 4, 15, 0.0

    def generator(self):
        return np.random.default_rng(7)

    def reset(self, rng, start_state=None):
        layout = self.generator()
        self.walls, self.goal = layout.random((6, 6)) < 0.2, int(6 + 30 * layout.random())
        self.place = np.zeros(2, int)
        return self.view()

    def view(self):
        return [*self.place, self.goal]

    def step(self, action, rng):
        action = rng.integers(4) if rng.random() < self.slip else action
        ahead = np.clip(self.place + [(0, 1), (1, 0), (0, -1), (-1, 0)][action], 0, 5)
        self.place = self.place if self.walls[tuple(ahead)] else ahead
        return self.view(), -1.0, self.place @ [6, 1] == self.goal


class UnseenMaze(Maze):
    def view(self):
        return [*self.place, 0]


class SlipperyMaze(Maze):
    slip = 0.2

    def generator(self):
        self.map_generator = np.random.RandomState(3)
        return self.map_generator


class PaintedMaze(SlipperyMaze):
    state_dim = 36

    def view(self):
        picture = self.walls.astype(int)
        picture[tuple(self.place)] = 2
        return picture.ravel()


ALIVE = weakref.WeakSet()


class OneAtATime(Gym):
    def __init__(self):
        assert not ALIVE, "two in memory at once"
        ALIVE.add(self)
        self.table, self.itself = np.zeros(80 << 20, np.uint8), self


class RefilledTreasure(Treasure):
    def reset(self, rng, start_state=None):
        self.chests = {self.depth: 10.0}
        return super().reset(rng)


class RareTally(Treasure):
    def open(self):
        if self.run == self.depth:
            self.times_found = getattr(self, "times_found", 0) + 1
        return self.chests.get(self.run, 0.0)


class CellByCell(Task):
    """Each far cell has a height of its own, which its number decides."""

    def step(self, action, rng):
        cell = int(abs(rng.normal()) * 4)
        return [cell], np.random.default_rng(cell).random() if cell > 6 else 0.0, False


class LazyTable(Task):
    @functools.cached_property
    def prices(self):
        return np.random.default_rng(3).random(2)

    def step(self, action, rng):
        return [rng.normal()], self.prices[action] if rng.random() < 0.03 else 0.0, False


class CountsItsCalls:
    calls = 0

    def reset(self):
        self.last = 0.5

    def __call__(self, obs):
        self.calls += 1
        self.last = 0.25 + self.last / 4
        return [self.last, 1 - self.last]


def by_bin(obs):
    """It fails outside the range that its env reaches."""
    return np.array([[0.3, 0.7]] * 2)[(abs(obs[:, 0]) / 2.5).astype(int)]


class SignedZero(RareTally):
    speed = 0.0

    def reset(self, rng, start_state=None):
        self.speed *= 0
        super().reset(rng)
        return [self.speed]

    def step(self, action, rng):
        self.speed = -1.0
        return super().step(action, rng)


class _Log:
    def __init__(self):
        self.lines = []

    def __getstate__(self):
        del self.__dict__["lines"]
        return self.__dict__


class LosesWhatIsPickled(Task):
    def __init__(self):
        self.log = _Log()

    def reset(self, rng, start_state=None):
        self.log.lines.clear()
        return super().reset(rng)


class ClearedRecord(careless.TreasureInADict):
    def reset(self, rng, start_state=None):
        self.hero["found"].clear()
        return super().reset(rng)


class Shop(careless.Shop):
    def forecast(self, rng):
        return super().forecast(rng) + rng.poisson(1, 20)


class Corridor(Task):
    """Its tolls are a map, though a policy that always walks on pays them in order."""

    state_dim, max_steps = 2, 20

    def reset(self, rng, start_state=None):
        self.tolls, self.place, self.load = np.random.default_rng(1).random(21), 0, rng.random()
        return [0, self.load]

    def step(self, action, rng):
        self.place = max(0, self.place + 2 * action - 1)
        return [self.place, self.load], -self.tolls[self.place], False


class Jumps(careless.SeededEachStep):
    def noise(self):
        return np.random.Generator(np.random.PCG64(self.seed).jumped(self.t)).normal()


class ReadsItsRow(careless.SeededEachStep):
    def noise(self):
        return np.random.default_rng(self.seed).normal(size=10)[self.t]


class Regulars(Task):
    """A customer's taste is a pure function of the id, which is observed."""

    def reset(self, rng, start_state=None):
        self.customer = int(rng.integers(5000))
        return [self.customer]

    def step(self, action, rng):
        return [self.customer], np.random.default_rng(self.customer).normal(), False


class FixedCap(careless.Capped):
    def bounds(self, rewards):
        return -2, 2


class DrawsForSome(FixedCap):
    """Which draw an episode gets depends on the others, but its distribution does not."""

    def step(self, states, actions, rng):
        rng.normal(size=int((states > 0).sum()))
        return super().step(states, actions, rng)


class OwnSpeedLimit(careless.SpeedLimit):
    axis = 1
