"""Exact values on a large table, through the Markov chain that a policy makes of it.

The chain lists each successor once, not once per action. And where episodes often restart, as on a
racetrack, each run from a start to the next restart is like every other, and soon over. So one run
is followed, and the runs are then joined by the renewal equation.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from basicgym_cli.envs.tabular.table import RESTART, Table, outcomes
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import kernel

_NEGLIGIBLE = 1e-20  # a state's discounted probability; a million of them vanish in the rounding
_ONE_AT_A_TIME = threading.Lock()  # a chain can take as much memory as its table


class _Chain(NamedTuple):
    """A table under one policy, over its reachable states. Each successor is listed once."""

    first: Array  # as in Table, by state
    successor: Array  # uint32
    chance: Array
    totals: Array  # by state: the mean reward, and the chances of restarting and of going on


@kernel
def _fill_chain(
    table: Table, states: Array, probs: Array, place: Array, slot: Array, chain: _Chain
) -> None:
    """`place` is each state's index in `states`, and `slot` where each was last listed."""
    stop = np.uint32(0)
    for i in range(len(states)):
        start, reward, restarts, goes_on = stop, 0.0, 0.0, 0.0
        for action in range(table.n_actions):
            for k in outcomes(table, states[i], action):
                kind, to = table.kind[k], table.successor[k]
                chance = probs[i, action] * table.kinds[kind, 0]
                reward += chance * table.kinds[kind, 1]
                if chance == 0 or table.kinds[kind, 2]:
                    continue
                if to == RESTART:
                    restarts += chance
                    continue
                goes_on += chance
                at = slot[place[to]]
                if not (start <= at < stop and chain.successor[at] == place[to]):
                    at = slot[place[to]] = stop
                    chain.successor[at], chain.chance[at] = place[to], 0.0
                    stop = np.uint32(stop + 1)
                chain.chance[at] += chance
        chain.first[i + 1] = stop
        chain.totals[i, 0], chain.totals[i, 1], chain.totals[i, 2] = reward, restarts, goes_on


@kernel
def _step(chain: _Chain, gamma: float, now: Array, later: Array) -> tuple[float, float, float]:
    """Move `now` into `later`, discounted. Returns the chain's totals, weighted by `now`."""
    reward, restarts, goes_on = 0.0, 0.0, 0.0
    for i in range(len(now)):
        mass, now[i] = now[i], 0.0
        if mass < _NEGLIGIBLE:
            continue
        reward += mass * chain.totals[i, 0]
        mass *= gamma
        restarts += mass * chain.totals[i, 1]
        goes_on += mass * chain.totals[i, 2]
        for k in range(chain.first[i], chain.first[i + 1]):
            later[chain.successor[k]] += mass * chain.chance[k]
    return reward, restarts, goes_on


def _one_run(table: Table, states: Array, probs: Array, gamma: float, horizon: int) -> Array:
    """Three rows by step, all discounted: the totals of a run that has not yet restarted."""
    place = np.zeros(table.n_states, np.uint32)
    place[states] = np.arange(len(states))
    room = len(table.successor)  # what stays unused is never touched, and takes no memory
    first, totals = np.zeros(len(states) + 1, np.uint32), np.empty((len(states), 3))
    chain = _Chain(first, np.empty(room, np.uint32), np.empty(room), totals)
    _fill_chain(table, states, probs, place, np.zeros(len(states), np.uint32), chain)
    now, later = np.zeros((2, len(states)))
    now[place[table.starts]] = table.start_probs
    steps = [_step(chain, gamma, now, later)]
    while len(steps) < horizon and steps[-1][2]:
        now, later = later, now
        steps.append(_step(chain, gamma, now, later))
    return np.array(steps).T.copy()


@kernel
def _renew(restarts: Array, begins: Array) -> None:
    for step in range(len(begins)):
        if begins[step] > 1e-200:  # subnormal numbers are slow
            for age in range(min(len(restarts), len(begins) - 1 - step)):
                begins[step + 1 + age] += begins[step] * restarts[age]


def chain_value(
    table: Table, states: Array, probs: Array, gamma: float, horizon: int
) -> tuple[float, float]:
    """What `policy_value` gives, to about ten digits."""
    with _ONE_AT_A_TIME:
        rewards, restarts, goes_on = _one_run(table, states, probs, gamma, horizon)
    begins = np.zeros(horizon + 1)  # the discounted chance that a run begins at each step
    begins[0] = 1.0
    _renew(np.trim_zeros(restarts, "b"), begins)
    by_steps_left, returns = begins[-2::-1], rewards.cumsum()
    cut_short, whole = by_steps_left[: len(returns)], by_steps_left[len(returns) :]
    value = math.fsum(cut_short * returns) + math.fsum(whole) * returns[-1]
    return float(value), float(begins[-1]) + math.fsum(cut_short * goes_on)
