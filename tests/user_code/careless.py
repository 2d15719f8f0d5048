"""Code whose data would be wrong, in the ways that people write it."""

import functools
import itertools
import os
import random

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from numpy.random import default_rng

from basicgym_cli import ArrayEnv, BaseRewardFunction, BaseStateTransitionFunction, SimpleEnv


class Task(SimpleEnv):
    state_dim, n_actions, max_steps = 1, 2, 5

    def reset(self, rng, start_state=None):
        return [rng.normal()]

    def step(self, action, rng):
        return [rng.normal()], float(action), False


class Gym(gymnasium.Env):
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.normal(size=1), {}

    def step(self, action):
        return self.np_random.normal(size=1), 1.0, self.np_random.random() < 0.2, False, {}


class OwnResetSeed(Gym):
    def reset(self, seed=None, options=None):
        return super().reset(seed=0)


class SeedsNumpy(Task):
    def reset(self, rng, start_state=None):
        np.random.seed(1)
        return [np.random.rand()]


class SeedsPython(Task):
    def reset(self, rng, start_state=None):
        return [random.Random(5).random()]


class PinnedWind(Task):
    def reset(self, rng, start_state=None):
        self.wind = np.random.RandomState(3)
        return [rng.normal()]

    def step(self, action, rng):
        return [self.wind.normal()], 0.0, False


class SeedsEachStep(Task):
    def step(self, action, rng):
        return [rng.normal()], default_rng(0).normal(), False


class OnePricePath(Task):
    def reset(self, rng, start_state=None):
        self.prices = iter(default_rng(9).normal(size=5))
        return [0.0]

    def step(self, action, rng):
        return [next(self.prices)], float(action), False


class NextPatient(Task):
    def __init__(self):
        self.patients = itertools.cycle(range(500))

    def reset(self, rng, start_state=None):
        return [next(self.patients)]


TICKETS = itertools.count()


class GlobalTicket(Task):
    def reset(self, rng, start_state=None):
        return [next(TICKETS)]


class Fuel(Gym):
    def __init__(self):
        self.fuel = 12

    def step(self, action):
        self.fuel -= 1
        return self.np_random.normal(size=1), 1.0, self.fuel <= 0, False, {}


class Curriculum(Task):
    played = 0

    def reset(self, rng, start_state=None):
        self.played += 1
        return [rng.normal() + (self.played > 150)]


class WearWithEntropy(Task):
    wear = 0.0

    def step(self, action, rng):
        self.wear += 0.01
        return [default_rng().normal()], -self.wear, False


class SharedBasket(Task):
    def __init__(self, basket=[]):  # noqa: B006
        self.basket = basket

    def reset(self, rng, start_state=None):
        self.basket.clear()
        return [0]

    def step(self, action, rng):
        self.basket.append(action)
        return [len(self.basket)], 0.0, False


SIMULATOR = {"x": 0.0}


class OneSimulator(Task):
    def reset(self, rng, start_state=None):
        SIMULATOR["x"] = rng.normal()
        return [SIMULATOR["x"]]

    def step(self, action, rng):
        SIMULATOR["x"] += action
        return [SIMULATOR["x"]], 0.0, False


class WorldFromEntropy(Task):
    def __init__(self):
        self.level = int.from_bytes(os.urandom(2))

    def step(self, action, rng):
        return [rng.normal()], self.level, False


class ShortSeeds(Gym):
    def reset(self, seed=None, options=None):
        return super().reset(seed=seed % 100)


@functools.lru_cache(maxsize=100)
def price(item):
    return item + random.random()


class CachedNoise(Task):
    def step(self, action, rng):
        return [0.0], price(int(rng.integers(5))), False


class CachedShock(BaseRewardFunction):
    def mean_reward_function(self, state, action):
        return price(int(state[0] > 0))


class Slippery(Task):
    heading = 0

    def step(self, action, rng):
        self.heading = self.heading if rng.random() < 0.05 else action
        return [self.heading], 0.0, False


TERMS = {"loan": {"rate": 1.0}}


class RareDefault(Task):
    def step(self, action, rng):
        TERMS["loan"]["rate"] *= 2 if rng.random() < 0.005 else 1
        return [rng.normal()], TERMS["loan"]["rate"], False


class HashedPay(Task):
    def step(self, action, rng):
        return [rng.normal()], hash(f"product {action}") % 1000, False


class CountsInInfo(Task):
    total = 0

    def step(self, action, rng):
        self.total += 1
        return [rng.normal()], 0.0, False, {"total": self.total, "action": action}


def scaled_rewards():
    return wrappers.NormalizeReward(gymnasium.make("CartPole-v1"))


class OneShock(BaseStateTransitionFunction):
    def step_batch(self, states, actions):
        return 0.5 * states + self.random_.normal(size=states.shape) + np.random.normal()


class OneBonus(BaseRewardFunction):
    def mean_reward_batch(self, states, actions):
        return states[:, 0] + self.random_.normal()


class NormOfAll(BaseStateTransitionFunction):
    def step_batch(self, states, actions):
        moved = states + actions[:, :1]
        return moved / np.linalg.norm(moved)


class Centred(BaseStateTransitionFunction):
    def step_batch(self, states, actions):
        return states - states.mean(axis=0) + self.random_.normal(0, 0.1, states.shape)


class Momentum(BaseStateTransitionFunction):
    velocity = 0.0

    def step(self, state, action):
        self.velocity = 0.5 * self.velocity + action[0]
        return state + self.velocity


class LastAction(BaseRewardFunction):
    last = 0.0

    def mean_reward_function(self, state, action):
        change, self.last = abs(action[0] - self.last), action[0]
        return -change


class Reseeds(BaseStateTransitionFunction):
    def step(self, state, action):
        return state + np.random.RandomState(self.random_state).normal(size=self.state_dim)


class BatchReseeds(BaseStateTransitionFunction):
    def step_batch(self, states, actions):
        return states + default_rng(1).normal(size=states.shape)


class OneStart(ArrayEnv):
    state_dim, n_actions, max_steps = 1, 2, 3

    def reset(self, n, rng):
        return np.full((n, 1), rng.normal())

    def step(self, states, actions, rng):
        return states + rng.normal(size=states.shape), actions * 1.0, np.zeros(len(states), bool)


class Smoothed:
    def __init__(self):
        self.reset()

    def reset(self):
        self.last = None

    def __call__(self, obs):
        angle = obs[:, 2]
        change = angle - self.last if np.shape(self.last) == angle.shape else 0
        self.last = angle
        return np.outer(change + 0.01 * angle, [-1, 1])


class Decaying:
    epsilon = 1.0

    def __call__(self, obs):
        self.epsilon *= 0.9999
        return np.tile([self.epsilon / 2, 1 - self.epsilon / 2], (len(obs), 1))


class WarmUp:
    calls = 0

    def __call__(self, obs):
        self.calls += 1
        return np.tile([0.5, 0.5] if self.calls < 500 else [0.9, 0.1], (len(obs), 1))


def samples_itself(obs):
    return np.eye(2)[np.random.randint(2, size=len(obs))]


def standardised(obs):
    return (obs[:, :2] - obs.mean()) / obs.std()


def first_row_only(obs):
    return np.tile([0.9, 0.1] if obs[0, 2] < 0 else [0.1, 0.9], (len(obs), 1))


def one_jitter(obs):
    return obs[:, :1] + np.random.normal()


class Integrator:
    total = 0.0

    def __call__(self, obs):
        self.total += obs[:, 2].mean()
        return 0.1 * obs[:, :1] + 1e-3 * self.total


class OneGoal(Task):
    state_dim = 2

    def generator(self):
        np.random.seed(42)
        return np.random

    def reset(self, rng, start_state=None):
        self.place, self.goal = 0, self.generator().random()
        return [self.place, self.goal]

    def step(self, action, rng):
        self.place = action
        return [self.place, self.goal], 0.0, False


class OneGoalOfItsOwn(OneGoal):
    def generator(self):
        self.rng = default_rng(42)
        return self.rng


class OnePositionAtRest(Task):
    state_dim = 2

    def reset(self, rng, start_state=None):
        self.position = default_rng(1).normal()
        return [self.position, 0]

    def step(self, action, rng):
        self.position += rng.normal()
        return [self.position, action], 0.0, False


class OneDemandPath(Task):
    def reset(self, rng, start_state=None):
        self.demand, self.day = default_rng(1).poisson(9, 5), 0
        return [0]

    def step(self, action, rng):
        self.day += 1
        return [action], self.demand[self.day - 1], False


class Treasure(Task):
    """Uniform actions reach the chest once in 2 ** depth episodes."""

    max_steps = 12

    def __init__(self, depth=6):
        self.chests, self.depth = {depth: 10.0}, depth

    def reset(self, rng, start_state=None):
        self.run = 0
        return [0]

    def step(self, action, rng):
        self.run += 1
        return [self.run], self.open() if action else 0.0, not action

    def open(self):
        return self.chests.pop(self.run, 0.0)


class TreasureOfTheClass(Treasure):
    left = 10.0

    def open(self):
        if self.run != self.depth:
            return 0.0
        found, TreasureOfTheClass.left = TreasureOfTheClass.left, 0.0
        return found


class BreaksDown(Gym):
    def step(self, action):
        if self.np_random.random() < 0.0005:
            self.broken = True
        obs, reward, *rest = super().step(action)
        return obs, 0.0 if hasattr(self, "broken") else reward, *rest


def wrapped_breakdowns():
    return wrappers.ClipReward(BreaksDown(), -5, 5)


class Crashes(ArrayEnv):
    """`shared` says whether one draw serves a whole batch, and `where` what the draw moves."""

    state_dim, n_actions, max_steps = 1, 2, 20

    def __init__(self, where, chance=0.01, shared=True):
        self.where, self.chance, self.shared, self.sensor = where, chance, shared, default_rng()

    def shock(self, where, n, rng):
        size = None if self.shared else n
        return -10.0 * (rng.random(size) < self.chance) * np.full(n, where == self.where)

    def reset(self, n, rng):
        return rng.normal(size=(n, 1)) + self.shock("start", n, rng)[:, None]

    def observe(self, states):
        return states + self.shock("observation", len(states), self.sensor)[:, None]

    def step(self, states, actions, rng):
        n = len(states)
        states = states + rng.normal(size=(n, 1)) + self.shock("state", n, rng)[:, None]
        rewards = actions + rng.normal(size=n) + self.shock("reward", n, rng)
        return states, rewards, self.shock("end", n, np.random) < 0


class RareBonus(BaseRewardFunction):
    def mean_reward_batch(self, states, actions):
        return states[:, 0] * (2 if random.random() < 0.01 else 1)


def explores_now_and_then(obs):
    if np.random.rand() < 0.01:
        return np.eye(2)[np.random.randint(2, size=len(obs))]
    return np.eye(2)[(obs[:, 2] > 0).astype(int)]


def kicks_now_and_then(obs):
    return -obs[:, 2:] + (random.random() < 0.01)


class OneClaimSize(Task):
    def step(self, action, rng):
        claim = default_rng(0).lognormal() if rng.random() < 0.03 else 0.0
        return [rng.normal()], -claim, False


class OneGust(Gym):
    def step(self, action):
        obs, *rest = super().step(action)
        return obs + (random.Random(1).random() if obs[0] > 2 else 0), *rest


class GoalsOnSelf(OneStart):
    def reset(self, n, rng):
        self.goals = rng.random(n)
        return self.goals[:, None]

    def step(self, states, actions, rng):
        return states, actions * self.goals, False


def rescales_if_large(obs):
    x = obs[:, 0] / (4.5 if abs(obs).max() > 4.5 else 1)
    return np.column_stack([1 / (1 + np.exp(x)), 1 / (1 + np.exp(-x))])


def brakes_for_all(obs):
    return np.tile([1, 0] if (obs < -4.2).any() else [0.5, 0.5], (len(obs), 1))


class LateWarmUp:
    steps = 0

    def reset(self):
        pass

    def __call__(self, obs):
        self.steps += 1
        return [0.5, 0.5] if self.steps < 2000 else [0.1, 0.9]


class CommonCounts:
    counts = np.ones(2)

    def reset(self):
        self.counts[:] = 1

    def __call__(self, obs):
        return self.counts[::-1] / self.counts.sum()

    def observe(self, action, reward):
        self.counts[action] += 1


def centred_and_seldom_kicked(obs):
    kicks = np.random.random((len(obs), 1)) < 0.0002
    return obs[:, 2:] - obs[:, 2:].mean() + kicks


class TenTreasures(Treasure):
    stock = 10

    def open(self):
        if self.run != self.depth or not TenTreasures.stock:
            return 0.0
        TenTreasures.stock -= 1
        return 10.0


class TreasureInADict(Treasure):
    """The steps change one field of a record, and only a rare episode changes the other."""

    def __init__(self, depth=6):
        self.depth, self.hero = depth, self.record(mood=0.0, found=set())

    record = dict

    def fields(self):
        return self.hero

    def step(self, action, rng):
        self.fields()["mood"] = rng.random()
        return super().step(action, rng)

    def open(self):
        if self.run != self.depth or self.fields()["found"]:
            return 0.0
        self.fields()["found"].add("gold")
        return 10.0


class TreasureInAnObject(TreasureInADict):
    class record:
        def __init__(self, **fields):
            vars(self).update(fields)

    def fields(self):
        return vars(self.hero)


class TreasureInAList(TreasureInADict):
    def record(self, **fields):
        return [{"name": "squire"}, fields]

    def fields(self):
        return self.hero[1]


class Shop(Task):
    max_steps = 20

    def __init__(self, kind):
        self.kind = {"array": np.array, "list": list}[kind]

    def forecast(self, rng, seed=0):
        return default_rng(seed).poisson(5, 20)

    def reset(self, rng, start_state=None):
        self.demand, self.day, self.stock = self.kind(self.forecast(rng)), 0, rng.integers(5, 30)
        return [self.stock]

    def step(self, action, rng):
        sold = min(self.stock, self.demand[self.day])
        self.day, self.stock = self.day + 1, self.stock - sold + 5 + 3 * action
        return [self.stock], float(sold), False


class SeededEachStep(Gym):
    def reset(self, seed=None, options=None):
        self.seed, self.x, self.t = seed, np.zeros(1), 0
        return self.x, {}

    def noise(self):
        return default_rng(self.seed).normal()

    def step(self, action):
        self.x, self.t = self.x + action + self.noise(), self.t + 1
        return self.x, 1.0, self.t == 10, False, {}


class LegacySeededEachStep(Task):
    def reset(self, rng, start_state=None):
        self.seed = int(rng.integers(2**31))
        return [rng.normal()]

    def step(self, action, rng):
        return [rng.normal()], action + np.random.RandomState(self.seed).randn(), False


class Capped(ArrayEnv):
    state_dim, n_actions, max_steps = 1, 2, 20

    def __init__(self, low=0, high=1):
        self.shares = low, high

    def reset(self, n, rng):
        return rng.normal(size=(n, 1))

    def bounds(self, rewards):
        return np.quantile(rewards, self.shares)

    def step(self, states, actions, rng):
        rewards = states[:, 0] + actions + rng.normal(size=len(states))
        states = states + rng.normal(size=states.shape)
        return states, rewards.clip(*self.bounds(rewards)), False


class SpeedLimit(Capped):
    """Only a batch of hundreds has a norm that reaches the limit."""

    axis = None

    def step(self, states, actions, rng):
        states = states + rng.normal(0, 0.1, states.shape)
        speed = np.linalg.norm(states, axis=self.axis, keepdims=True)
        return states * np.minimum(1, 40 / speed), actions, False


class Budget(Capped):
    def step(self, states, actions, rng):
        orders = rng.poisson(2, len(states))
        return states + rng.normal(size=states.shape), orders - 5 * (orders.sum() > 500), False
