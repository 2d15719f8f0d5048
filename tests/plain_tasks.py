"""Tabular tasks, written plainly from their rules. An outcome is (chance, state, reward, end)."""

import functools
import itertools
import math
from collections import Counter

import numpy as np
from scipy import stats


class PlainRacetrack:
    n_actions = 9

    def __init__(self, text, slip):
        self.rows = [list(map(int, line.split())) for line in text.strip().splitlines()][::-1]
        self.slip = slip
        self.starts = [
            (y, x, 0, 0) for y, row in enumerate(self.rows) for x, c in enumerate(row) if c == 2
        ]

    def outcomes(self, state, action):
        for chance, dy, dx in [(1 - self.slip, 1 - action // 3, action % 3 - 1), (self.slip, 0, 0)]:
            vy, vx = max(-10, min(10, state[2] + dy)), max(-10, min(10, state[3] + dx))
            y, x = state[0] + vy, state[1] + vx
            inside = 0 <= y < len(self.rows) and 0 <= x < len(self.rows[0])
            cell = self.rows[y][x] if inside else 1
            if cell == 1:
                yield from ((chance / len(self.starts), s, -11, False) for s in self.starts)
            else:
                yield chance, (y, x, vy, vx), (9 if cell == 3 else -1), cell == 3


class PlainGraph:
    n_actions, starts = 2, ((0,),)

    def __init__(self, horizon, slip, sparse):
        self.horizon, self.slip, self.sparse = horizon, slip, sparse

    def outcomes(self, state, action):
        layer = (state[0] + 1) // 2
        if layer == self.horizon - 1:
            yield 1, (2 * self.horizon - 1,), (1 if state[0] % 2 else -1), True
            return
        odd = self.slip if action else 1 - self.slip
        yield odd, (2 * layer + 1,), (0 if self.sparse else 1), False
        yield 1 - odd, (2 * layer + 2,), (0 if self.sparse else -1), False


class PlainGymTable:
    def __init__(self, env):
        self.table, self.n_actions = env.unwrapped.P, env.action_space.n
        self.starts = [(int(s),) for s in env.unwrapped.initial_state_distrib.nonzero()[0]]

    def outcomes(self, state, action):
        return [(p, (int(s),), r, end) for p, s, r, end in self.table[state[0]][action]]


def value(task, gamma, steps, combine):
    """By recursion. `combine(state, action values)` is a policy's mean, or their maximum."""

    @functools.cache
    def from_state(state, left):
        if not left:
            return 0.0
        values = [
            sum(
                chance * (reward + (0 if end else gamma * from_state(following, left - 1)))
                for chance, following, reward, end in task.outcomes(state, action)
            )
            for action in range(task.n_actions)
        ]
        return combine(state, values)

    return sum(from_state(state, steps) for state in task.starts) / len(task.starts)


def assert_follows(rows, task):
    """Each logged step is possible, and the outcomes are as frequent as they should be."""
    obs, following = (
        rows[name].reshape(len(rows[name]), -1).tolist() for name in ("obs", "next_obs")
    )
    rng, transformed = np.random.default_rng(0), []
    for i, action in enumerate(rows["action"].tolist()):
        chances = Counter()
        for chance, *outcome in task.outcomes(tuple(obs[i]), action):
            chances[tuple(outcome)] += chance
        logged = tuple(following[i]), rows["reward"][i], rows["terminated"][i]
        assert chances[logged] > 0, (obs[i], action, logged)
        below = sum(chance for outcome, chance in chances.items() if outcome < logged)
        transformed.append(below + rng.random() * chances[logged])
        assert rows["step"][i] or tuple(obs[i]) in task.starts
    assert stats.kstest(transformed, "uniform").pvalue > 1e-3


def truth(dataset, name="behavior"):
    found = dataset.manifest["true_values"][name]
    assert (found["method"], found["stderr"]) == ("exact", 0)
    return found["value"]


class PlainGridworld:
    n_actions = 4
    rows = "........ ..f.H... ...H..f. .f...H.f ...H..f. .HH.f.H. .H..H.H. ...H.f.G".split()  # noqa: SIM905
    starts = tuple((state,) for state in range(64) if state < 8 or state % 8 == 0)

    def __init__(self, slip):
        self.slip = slip

    def outcomes(self, state, action):
        for chance, move in [
            (1 - self.slip, action),
            *((self.slip / 4, any_) for any_ in range(4)),
        ]:
            row, column = divmod(state[0], 8)
            row, column = row + (move == 3) - (move == 2), column + (move == 1) - (move == 0)
            row, column = min(7, max(0, row)), min(7, max(0, column))
            cell = self.rows[row][column]
            reward = {".": -0.01, "f": -0.005, "H": -0.5, "G": 1}[cell]
            yield chance, (8 * row + column,), reward, cell == "G"


class PlainGraphMc:
    n_actions, starts = 2, ((10,),)

    def outcomes(self, state, action):
        position = state[0] - 10
        position = position + 1 if action else max(-10, position - 1)
        yield 1, (position + 10,), -1, position == 11


class PlainArrays:
    """Dense arrays as a user saves them. The starts are taken to be equally likely."""

    def __init__(self, transitions, rewards, start, terminal):
        self.transitions, self.rewards, self.terminal = transitions, rewards, terminal
        self.n_actions, self.starts = transitions.shape[1], [(s,) for s in start.nonzero()[0]]

    def outcomes(self, state, action):
        for to, chance in enumerate(self.transitions[state[0], action]):
            reward = self.rewards[state[0], action]
            if chance:
                yield chance, (to,), reward[to] if reward.ndim else reward, self.terminal[to]


def sepsis_step(state, action, happens):
    """One patient's step. `happens(p)` draws an event of that chance."""
    diabetic, heart, pressure, oxygen, glucose, had_antibiotics, had_pressors, had_air = state
    antibiotics, air, pressors = action // 4, action // 2 % 2, action % 2

    def drift(level, top, chance=0.1):
        move = -1 if happens(chance) else happens(chance / (1 - chance))
        return min(top, max(0, level + move))

    if antibiotics:
        heart -= heart == 2 and happens(0.5)
        pressure -= pressure == 2 and happens(0.5)
    elif had_antibiotics:
        heart += heart == 1 and happens(0.1)
        pressure += pressure == 1 and happens(0.1)
    if air:
        oxygen += oxygen == 0 and happens(0.7)
    elif had_air:
        oxygen -= oxygen == 1 and happens(0.1)
    if pressors and not diabetic:
        pressure += pressure < 2 and happens(0.7)
    elif pressors:
        if pressure == 1:
            pressure += happens(0.9)
        elif pressure == 0:
            pressure = 1 if happens(0.5) else 2 * happens(0.8)
        glucose += glucose < 4 and happens(0.5)
    elif had_pressors:
        pressure -= pressure > 0 and happens(0.05 if diabetic else 0.1)
    if not (antibiotics or had_antibiotics):
        heart = drift(heart, 2)
    if not (antibiotics or had_antibiotics or pressors or had_pressors):
        pressure = drift(pressure, 2)
    if not (air or had_air):
        oxygen = drift(oxygen, 1)
    if not pressors:
        glucose = drift(glucose, 4, 0.3 if diabetic else 0.1)
    abnormal = (heart != 1) + (pressure != 1) + (oxygen != 1) + (glucose != 2)
    reward = -1 if abnormal >= 3 else int(abnormal == 0 and action == 0)
    state = diabetic, heart, pressure, oxygen, glucose, antibiotics, pressors, air
    return state, reward, reward != 0


class PlainSepsis:
    n_actions = 8
    starts = frozenset(
        (*vitals, 0, 0, 0) for vitals in itertools.product(*map(range, (2, 3, 3, 2, 5)))
    )

    def outcomes(self, state, action, decided=()):
        """Every way in which the draws of `sepsis_step` can fall."""
        chances, answers = [], iter(decided)

        def happens(chance):
            answer = next(answers)
            chances.append(chance if answer else 1 - chance)
            return answer

        try:
            outcome = sepsis_step(state, action, happens)
        except StopIteration:
            return [o for new in (0, 1) for o in self.outcomes(state, action, (*decided, new))]
        return [(math.prod(chances), *outcome)]
