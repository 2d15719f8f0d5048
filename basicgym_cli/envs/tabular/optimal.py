"""A table's optimal values, by value iteration in place."""

from typing import NamedTuple

import numpy as np

from basicgym_cli.envs.tabular.table import RESTART, Table, outcomes, q_value
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel

EXPERT_DISCOUNT = 0.99
_TIE = 1e-9
_MOST_SWEEPS = 10_000  # far past convergence; huge rewards can leave a last bit flipping


@inlined
def _action_value(table: Table, values: Array, state: int, action: int) -> float:
    is_legal = len(outcomes(table, state, action))
    return q_value(table, values, EXPERT_DISCOUNT, state, action) if is_legal else -np.inf


class _Leads(NamedTuple):
    """By place in `states`: the best action, and the drift up to which none can overtake it.

    The drift is the sum, over the sweeps so far, of the largest change of a value. Trying only the
    leading action changes no bit of the result.
    """

    action: Array
    safe_until: Array


@kernel
def _improve(
    table: Table, states: Array, values: Array, leads: _Leads, drift: float, most_drift: float
) -> tuple[float, float]:
    """One sweep, which takes the drift no further than `most_drift`.

    Returns the largest change of a value, as it is and relative to the value.
    """
    change, relative = 0.0, 0.0
    for i in range(len(states) - 1, -1, -1):
        if most_drift < leads.safe_until[i]:
            best = _action_value(table, values, states[i], leads.action[i])
        else:
            best, second, leader = -np.inf, -np.inf, 0
            for action in range(table.n_actions):
                value = _action_value(table, values, states[i], action)
                lesser = best if value > best else value
                second = lesser if lesser > second else second
                leader = action if value > best else leader
                best = value if value > best else best
            lead = best - second - _TIE * (1.0 + abs(best))
            leads.action[i], leads.safe_until[i] = leader, drift + lead / 2
        moved, values[states[i]] = abs(best - values[states[i]]), best
        change = moved if moved > change else change
        moved /= 1.0 + abs(best)
        relative = moved if moved > relative else relative
    values[RESTART] = 0.0
    for i in range(len(table.starts)):
        values[RESTART] += table.start_probs[i] * values[table.starts[i]]
    return change, relative


def optimal_values(table: Table, states: Array) -> Array:
    """By state, with one more for RESTART. Only `states` are solved."""
    values = np.zeros(table.n_states + 1)
    leads = _Leads(np.zeros(len(states), np.int16), np.zeros(len(states)))
    drift, change = 0.0, np.inf
    for _ in range(_MOST_SWEEPS):
        # No sweep changes a value by more than the one before it did.
        change, relative = _improve(table, states, values, leads, drift, drift + change)
        drift += change
        if relative <= 1e-14:
            break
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
