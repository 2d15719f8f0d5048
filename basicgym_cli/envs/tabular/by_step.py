"""A policy's exact values and state probabilities at each step of a table's finite horizon."""

import numpy as np

from basicgym_cli.core.env_spec import Visits
from basicgym_cli.envs.tabular.table import RESTART, Table, outcomes, q_value
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel


@kernel
def _successor_span(table: Table, states: Array) -> tuple[int, int]:
    low, high = table.n_states, -1
    for state in states:
        for action in range(table.n_actions):
            for k in outcomes(table, state, action):
                if not table.kinds[table.kind[k], 2]:
                    low, high = min(low, table.successor[k]), max(high, table.successor[k])
    return (0, table.n_states) if low == RESTART else (low, high)


def _live(table: Table, states: Array, steps: int) -> list[slice]:
    """By step, a part of `states` that holds all that can occur. The last holds from there on.

    On a chain few states are live at a time, and visiting all would take quadratic time.
    """
    span, parts = (table.starts.min(), table.starts.max()), list[slice]()
    while len(parts) < steps:
        part = slice(*states.searchsorted([span[0], span[1] + 1]))
        if parts and part == parts[-1]:
            return parts
        if len(parts) > len(states):  # it goes round in a circle
            return [slice(None)]
        parts.append(part)
        span = _successor_span(table, states[part])
    return parts


def _rows_by_step(step: Array) -> list[Array]:
    return np.split(np.argsort(step, kind="stable"), np.bincount(step).cumsum()[:-1])


@kernel
def _back_up(
    table: Table, states: Array, probs: Array, gamma: float, later: Array, now: Array
) -> float:
    """One step of backward induction. Returns the largest relative change of a value."""
    change = 0.0
    for i in range(len(states)):
        value = 0.0
        for action in range(table.n_actions):
            value += probs[i, action] * q_value(table, later, gamma, states[i], action)
        now[states[i]] = value
        change = max(change, abs(value - later[states[i]]) / (abs(value) + 1e-9))
    now[RESTART] = 0.0
    for i in range(len(table.starts)):
        now[RESTART] += table.start_probs[i] * now[table.starts[i]]
    return change


@kernel
def _read_q(table: Table, later: Array, gamma: float, at: Visits, rows: Array, q: Array) -> None:
    for row in rows:
        q[row] = q_value(table, later, gamma, at.state[row], at.action[row])


def values_at(
    table: Table, states: Array, probs: Array, gamma: float, steps: int, visits: Visits
) -> tuple[Array, Array]:
    """As `FiniteMdp.values_at`."""
    live, logged = _live(table, states, steps), _rows_by_step(visits.step)
    q, v = np.empty((2, len(visits.step)))
    now, later = np.zeros((2, table.n_states + 1))
    step, settled = steps - 1, max(len(logged), len(live))
    while step >= 0:
        part = live[min(step, len(live) - 1)]
        change = _back_up(table, states[part], probs[part], gamma, later, now)
        if step < len(logged):
            _read_q(table, later, gamma, visits, logged[step], q)
            v[logged[step]] = now[visits.state[logged[step]]]
        now, later = later, now
        # Once the values stand still, a far horizon has no more to add.
        step = min(step - 1, settled) if change < 1e-15 else step - 1
    return q, v


@kernel
def _spread(table: Table, states: Array, probs: Array, now: Array, later: Array) -> None:
    for i in range(len(states)):
        mass, now[states[i]] = now[states[i]], 0.0
        for action in range(table.n_actions if mass else 0):
            for k in outcomes(table, states[i], action):
                if not table.kinds[table.kind[k], 2]:
                    later[table.successor[k]] += (
                        mass * probs[i, action] * table.kinds[table.kind[k], 0]
                    )
    for i in range(len(table.starts)):
        later[table.starts[i]] += later[RESTART] * table.start_probs[i]
    later[RESTART] = 0.0


def chances_at(table: Table, states: Array, probs: Array, visits: Visits) -> Array:
    """As `FiniteMdp.chances_at`."""
    logged, chances = _rows_by_step(visits.step), np.empty(len(visits.step))
    live = _live(table, states, len(logged))
    now, later = np.zeros((2, table.n_states + 1))
    now[table.starts] = table.start_probs
    for step, rows in enumerate(logged):
        chances[rows] = now[visits.state[rows]]
        part = live[min(step, len(live) - 1)]
        _spread(table, states[part], probs[part], now, later)
        now, later = later, now
    return chances
