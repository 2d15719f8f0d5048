"""Tabular tasks, written plainly from their rules. An outcome is (chance, state, reward, end)."""

import functools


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
