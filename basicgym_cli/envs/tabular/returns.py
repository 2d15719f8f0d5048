"""The distribution of a policy's discounted return on a table: enumerated, or else sampled."""

import math
from typing import NamedTuple

import numpy as np

from basicgym_cli.envs.tabular.table import RESTART, Table, outcomes
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.jit import inlined, kernel
from basicgym_cli.numerics.noise import ACTION, REWARD, START, Noise, truth_uniforms
from basicgym_cli.numerics.quantiles import Normals

# Enumerating gives up past this many outcomes, in one step or in all. A step itself counts as 1000.
_STEP_OUTCOMES, _ALL_OUTCOMES, _STEP_COST = 1 << 18, 1 << 22, 1000
_STEPS_TO_JUDGE = 64  # where episodes cannot end early, it gives up on what these foretell
_NOISY_RETURNS = 1 << 12  # each is a normal, which every pass of the bisection must sum
_NEGLIGIBLE = 1e-15  # a chance, or a discount
# Sampling stops at the first of these two, but not before the third.
_MOST_EPISODES, _MOST_STEPS, _FEWEST_EPISODES = 100_000, 1 << 22, 200
_LARGE_TABLE, _STEPS_IF_LARGE = 1 << 18, 1 << 19  # with more outcomes, each step misses the cache


class _Paths(NamedTuple):
    """Unfinished episodes, merged where they agree in their state and in their return so far."""

    state: Array
    gain: Array
    chance: Array


class Returns(NamedTuple):
    """Returns without reward noise, with their chances and their sums of squared discounts."""

    gain: Array
    chance: Array
    exposure: Array


def _merged(paths: _Paths) -> _Paths:
    """Sums that differ only by the order of their terms count as one."""
    gains, which = np.unique(paths.gain, return_inverse=True)
    is_new = np.diff(gains, prepend=-np.inf) > 1e-13 * np.abs(gains).max(initial=0)
    gains, which = gains[is_new], (is_new.cumsum() - 1)[which]
    keys, path = np.unique(paths.state.astype(np.int64) * len(gains) + which, return_inverse=True)
    state, level = np.divmod(keys, max(len(gains), 1))
    return _Paths(state, gains[level], np.bincount(path, paths.chance))


def _spelt_out(first: Array, counts: Array) -> Array:
    """The ranges that begin at `first`, one after another."""
    return np.arange(counts.sum()) + (first - counts.cumsum() + counts).repeat(counts)


def _restarted(table: Table, paths: _Paths) -> _Paths | None:
    """With RESTART replaced by each start state. None if that makes too many."""
    again, count = paths.state == RESTART, len(table.starts)
    if not again.any():
        return paths
    if again.sum() * count > _STEP_OUTCOMES:
        return None
    started = (
        np.tile(table.starts, again.sum()),
        paths.gain[again].repeat(count),
        np.outer(paths.chance[again], table.start_probs).ravel(),
    )
    return _Paths(*(np.append(old[~again], new) for old, new in zip(paths, started, strict=True)))


def _work_to_come(outcomes: list[int], steps: int) -> float:
    """Of the rest of these steps, if their outcomes go on growing as they lately have."""
    left = steps - len(outcomes)
    if len(outcomes) < _STEPS_TO_JUDGE or left <= 0:
        return 0.0
    growth = (outcomes[-1] - outcomes[-_STEPS_TO_JUDGE // 2 - 1]) / (_STEPS_TO_JUDGE // 2)
    return left * (_STEP_COST + outcomes[-1] + growth * left / 2)


def _enumerated(
    table: Table, states: Array, probs: Array, gamma: float, steps: int, fixed_length: bool
) -> Returns | None:
    """Every return that the policy can get. None if there are too many."""
    paths: _Paths | None = _Paths(table.starts, np.zeros(len(table.starts)), table.start_probs)
    ended, discount, exposure, work = [], 1.0, 0.0, 0
    by_step, sure = list[int](), steps if fixed_length and gamma**steps > _NEGLIGIBLE else 0
    for step in range(steps):
        if paths is None or len(paths.state) * table.n_actions > 4 * _STEP_OUTCOMES:
            return None
        taking = paths.chance[:, None] * probs[states.searchsorted(paths.state)]
        path, action = np.nonzero(taking > _NEGLIGIBLE)
        pair = paths.state[path].astype(np.int64) * table.n_actions + action
        first, stop = table.first[pair].astype(np.int64), table.first[pair + 1].astype(np.int64)
        counts = stop - first
        by_step.append(int(counts.sum()))
        work += by_step[-1] + _STEP_COST
        if by_step[-1] > _STEP_OUTCOMES or work + _work_to_come(by_step, sure) > _ALL_OUTCOMES:
            return None
        outcome = _spelt_out(first, counts)
        chance, reward, ends = table.kinds[table.kind[outcome]].T
        chance = chance * taking[path, action].repeat(counts)
        gain = paths.gain[path].repeat(counts) + discount * reward
        discount, exposure = discount * gamma, exposure + discount * discount
        is_over = (ends != 0) | (step + 1 == steps) | (discount < _NEGLIGIBLE)
        over, going = is_over & (chance > 0), ~is_over & (chance > 0)
        done = _merged(_Paths(np.zeros(over.sum()), gain[over], chance[over]))
        ended.append((done.gain, done.chance, np.full(len(done.gain), exposure)))
        if not going.any():
            break
        later = _Paths(table.successor[outcome[going]], gain[going], chance[going])
        paths = _restarted(table, _merged(later))
    return Returns(*map(np.concatenate, zip(*ended, strict=True)))


@inlined
def _pick(chances: Array, u: float) -> int:
    chosen = 0
    for i in range(len(chances)):
        chosen, u = i if chances[i] > 0 else chosen, u - chances[i]
        if u < 0:
            break
    return chosen


@kernel
def _sample(
    table: Table, row_of: Array, probs: Array, gamma: float, steps: int, share: float, out: Array
) -> int:
    """Fill `out` with the gains and exposures of some episodes, and return how many."""
    taken, most = 0, _MOST_STEPS if len(table.kind) <= _LARGE_TABLE else _STEPS_IF_LARGE
    for episode in range(out.shape[1]):
        if taken > share * most and episode >= _FEWEST_EPISODES:
            return episode
        state, discount = RESTART, 1.0
        for step in range(steps):
            if state == RESTART:
                u = truth_uniforms(START, episode, step)[0]
                state = table.starts[_pick(table.start_probs, u)]
            first, u = truth_uniforms(ACTION, episode, step)
            action, chosen = _pick(probs[row_of[state]], first), np.uint32(0)
            for k in outcomes(table, state, action):
                chance = table.kinds[table.kind[k], 0]
                chosen, u = np.uint32(k) if chance > 0 else chosen, u - chance
                if u < 0:
                    break
            kind, state = table.kind[chosen], table.successor[chosen]
            out[0, episode] += discount * table.kinds[kind, 1]
            out[1, episode] += discount * discount
            discount, taken = discount * gamma, taken + 1
            if table.kinds[kind, 2] or discount < _NEGLIGIBLE:
                break
    return out.shape[1]


def return_distribution(
    table: Table,
    states: Array,
    probs: Array,
    gamma: float,
    steps: int,
    share: float,
    reward_std: float,
    fixed_length: bool,
) -> tuple[Normals, int]:
    """As `FiniteMdp.returns`. Each reward has normal noise of `reward_std`."""
    found = _enumerated(table, states, probs, gamma, steps, fixed_length)
    if found and (not reward_std or len(found.gain) <= _NOISY_RETURNS):
        return Normals(found.gain, reward_std * np.sqrt(found.exposure), share * found.chance), 0
    row_of = np.zeros(table.n_states, np.int32)
    row_of[states] = np.arange(len(states))
    sampled = np.zeros((2, max(math.ceil(share * _MOST_EPISODES), _FEWEST_EPISODES)))
    count = _sample(table, row_of, probs, gamma, steps, share, sampled)
    gain, exposure = sampled[:, :count]
    gain += reward_std * np.sqrt(exposure) * Noise(None, np.arange(count)).normal(REWARD, 1)[0]
    return Normals(gain, np.zeros(count), np.full(count, share / count)), count
