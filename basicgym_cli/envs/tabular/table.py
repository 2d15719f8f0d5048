"""A finite MDP as arrays, and the dynamic programming on it."""

from typing import NamedTuple

import numpy as np

from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel

RESTART = -1  # as a successor: go on from a freshly drawn start state
EXPERT_DISCOUNT = 0.99
_TIE = 1e-9


class Table(NamedTuple):
    """Each (state, action) has the same number of outcomes; unused ones have probability 0."""

    successor: Array  # int32 (state, action, outcome)
    kind: Array  # uint16, same shape: a row of `kinds`
    kinds: Array  # float64 rows of (probability, reward, 1 if the episode ends)
    starts: Array  # int32 states
    start_probs: Array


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
        for action in range(table.kind.shape[1]):
            for k in range(table.kind.shape[2]):
                successor, kind = table.successor[state, action, k], table.kind[state, action, k]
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
    seen = np.zeros(len(table.kind), np.bool_)
    _, can_end = _search(table, seen, np.empty(len(seen), np.int32))
    return np.flatnonzero(seen), can_end


@inlined
def _action_value(table: Table, values: Array, state: int, action: int) -> float:
    """`values` has one extra entry at its end, where RESTART points."""
    total = 0.0
    for k in range(table.kind.shape[2]):
        kind = table.kind[state, action, k]
        future = 0.0 if table.kinds[kind, 2] else values[table.successor[state, action, k]]
        total += table.kinds[kind, 0] * (table.kinds[kind, 1] + EXPERT_DISCOUNT * future)
    return total


@kernel
def _improve(table: Table, states: Array, values: Array) -> float:
    change = 0.0
    for i in range(len(states) - 1, -1, -1):
        best = -np.inf
        for action in range(table.kind.shape[1]):
            value = _action_value(table, values, states[i], action)
            best = value if value > best else best
        moved = abs(best - values[states[i]]) / (1.0 + abs(best))
        values[states[i]], change = best, (moved if moved > change else change)
    values[RESTART] = 0.0
    for i in range(len(table.starts)):
        values[RESTART] += table.start_probs[i] * values[table.starts[i]]
    return change


def optimal_values(table: Table, states: Array) -> Array:
    values = np.zeros(len(table.kind) + 1)
    while _improve(table, states, values) > 1e-14:
        pass
    return values


@kernel
def action_values(table: Table, values: Array, states: Array, out: Array) -> None:
    """Q as (action, lane). Values within 1e-9 of the best become it, so that ties are ties."""
    for lane in range(len(states)):
        best = -np.inf
        for action in range(len(out)):
            out[action, lane] = _action_value(table, values, states[lane], action)
            best = out[action, lane] if out[action, lane] > best else best
        for action in range(len(out)):
            if out[action, lane] >= best - _TIE:
                out[action, lane] = best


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
        for action in range(table.kind.shape[1]):
            for k in range(table.kind.shape[2]):
                kind, to = table.kind[states[i], action, k], table.successor[states[i], action, k]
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
    now, later = np.zeros((2, len(table.kind) + 1))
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
