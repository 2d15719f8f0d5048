"""A finite MDP as arrays, and the value of a policy on it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel

RESTART = -1  # as a successor: go on from a freshly drawn start state


class Table(NamedTuple):
    """The outcomes of every state and action, in one list. `outcomes` gives a pair's part of it.

    An action with no outcomes is illegal. Every state has a legal one, even a state that ends the
    episode, because a finished lane may be stepped on.
    """

    n_states: int
    n_actions: int
    first: Array  # uint32: where the outcomes of state * n_actions + action begin, and one more
    successor: Array  # int32 by outcome
    kind: Array  # unsigned, by outcome: a row of `kinds`
    kinds: Array  # float64 rows of (probability, reward, 1 if the episode ends)
    starts: Array  # int32 states
    start_probs: Array


@inlined
def outcomes(table: Table, state: int, action: int) -> range:
    """For kernels: the indices into `successor` and `kind`. Some may have probability 0."""
    pair = np.uint64(np.int64(state) * table.n_actions + np.int64(action))
    return range(table.first[pair], table.first[pair + np.uint64(1)])


@inlined
def q_value(table: Table, later: Array, gamma: float, state: int, action: int) -> float:
    """For kernels. `later` has each state's value and one more at its end, where RESTART points."""
    total = 0.0
    for k in outcomes(table, state, action):
        kind = table.kind[k]
        future = 0.0 if table.kinds[kind, 2] else later[table.successor[k]]
        total += table.kinds[kind, 0] * (table.kinds[kind, 1] + gamma * future)
    return total


def even_table(successor: Array, kind: Array, kinds: ArrayLike, starts: Array) -> Table:
    """From (state, action, outcome) arrays, without a copy. The starts are equally likely."""
    n_states, n_actions, width = kind.shape
    return Table(
        n_states,
        n_actions,
        np.arange(0, kind.size + 1, width, dtype=np.uint32),
        successor.reshape(-1),
        kind.reshape(-1),
        np.array(kinds, np.float64),
        starts.astype(np.int32),
        np.full(len(starts), 1 / len(starts)),
    )


def listed_table(counts: Array, successor: Array, kinds: Array, start: Array) -> Table:
    """From outcomes in order, of which each (state, action) has `counts`.

    `kinds` has a row for each outcome, and `start` a probability for each state.
    """
    n_states, n_actions = counts.shape
    starts = np.flatnonzero(start)
    return Table(
        n_states,
        n_actions,
        np.append(0, counts.cumsum()).astype(np.uint32),
        successor.astype(np.int32),
        np.arange(len(kinds), dtype=np.uint32),
        np.ascontiguousarray(kinds, np.float64),
        starts.astype(np.int32),
        start[starts].astype(np.float64),
    )


def possible_table(
    chance: ArrayLike, successor: ArrayLike, reward: ArrayLike, ends: ArrayLike, start: Array
) -> Table:
    """From arrays that broadcast to (state, action, outcome), less the impossible outcomes."""
    to, *kind = np.broadcast_arrays(successor, chance, reward, ends)
    possible = kind[0] > 0
    kinds = np.column_stack([part[possible] for part in kind])
    return listed_table(possible.sum(axis=2), to[possible], kinds, start)


@kernel
def _search(table: Table, seen: Array, queue: Array) -> tuple[int, bool]:
    count, can_end = 0, False
    for state in table.starts:
        seen[state], queue[count] = True, state
        count += 1
    done = 0
    while done < count:
        state = queue[done]
        done += 1
        for action in range(table.n_actions):
            for k in outcomes(table, state, action):
                successor, kind = table.successor[k], table.kind[k]
                if table.kinds[kind, 0] == 0:
                    continue
                if table.kinds[kind, 2]:
                    can_end = True
                elif successor != RESTART and not seen[successor]:
                    seen[successor], queue[count] = True, successor
                    count += 1
    return count, can_end


def reachable(table: Table) -> tuple[Array, bool]:
    """The states in which an action can be taken, in order, and whether any episode can end."""
    seen = np.zeros(table.n_states, np.bool_)
    _, can_end = _search(table, seen, np.empty(len(seen), np.int32))
    return np.flatnonzero(seen), can_end


@kernel
def _push_forward(
    table: Table, states: Array, probs: Array, now: Array, later: Array
) -> tuple[float, float, int, int]:
    """Move the probability in `now` one step, into `later`.

    Returns the mean reward, the probability that goes on, and the range of states that hold it.
    """
    reward, alive, low, high = 0.0, 0.0, len(now), -1
    for i in range(len(states)):
        mass, now[states[i]] = now[states[i]], 0.0
        if mass < 1e-200:  # nothing, and subnormal numbers are slow
            continue
        for action in range(table.n_actions):
            for k in outcomes(table, states[i], action):
                kind, to = table.kind[k], table.successor[k]
                share = mass * probs[i, action] * table.kinds[kind, 0]
                reward += share * table.kinds[kind, 1]
                if share and not table.kinds[kind, 2]:
                    later[to] += share
                    alive += share
                    low, high = (to if to < low else low), (to if to > high else high)
    if later[RESTART]:
        for i in range(len(table.starts)):
            later[table.starts[i]] += later[RESTART] * table.start_probs[i]
        later[RESTART], high = 0.0, len(now)
    return reward, alive, low, high


def policy_value(
    table: Table, states: Array, probs: Array, gamma: float, horizon: int
) -> tuple[float, float]:
    """The expected discounted return, and the discounted chance of outlasting the horizon."""
    now, later = np.zeros((2, table.n_states + 1))
    now[table.starts] = table.start_probs
    value, discount, alive, live = 0.0, 1.0, 1.0, slice(None)
    for _ in range(horizon):
        reward, alive, low, high = _push_forward(table, states[live], probs[live], now, later)
        value, discount = value + discount * reward, discount * gamma
        # On a chain few states are live at a time; visiting all would take quadratic time.
        now, later, live = later, now, slice(*states.searchsorted([low, high + 1]))
        if alive * discount * horizon < 1e-16:
            break
    return value, alive * discount
