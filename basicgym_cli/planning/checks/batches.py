"""Checks on an env whose episodes take turns on one object, such as BasicEnv's custom classes.

A sound step depends on its own state, action and noise alone. So these take single steps from
states that the behaviour reached, and vary the noise, the other lanes and what ran before.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from basicgym_cli.core.contracts import BatchEnv, Start, Step
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.run_mode import PER_SAMPLE_LANES
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.batching import fixed_batching
from basicgym_cli.planning.checks.instances import Rebuild
from basicgym_cli.planning.checks.mixing import crowded_column, mixed_column
from basicgym_cli.planning.checks.shocks import shocked_column
from basicgym_cli.planning.checks.wording import code_name, keeps
from basicgym_cli.planning.setup import Setup
from basicgym_cli.rollout.loop import begin_batch
from basicgym_cli.usercode.holdings import changed_names, snapshot
from basicgym_cli.usercode.own_seeds import watching_seeds

_LANES, _NOISES = 31, 8  # a prime, so that no cycle in the code lines up with the lanes
_POINTS = (0, _LANES // 2, _LANES - 1)  # moves from early, midway and late in the episodes
_AGEING_CALLS = 500
_SURE = 8.0  # standard errors, or a ratio of variances, that chance does not reach

Results = dict[str, Array]  # the next state, the reward and the end, each (component, lane)


class Moves(NamedTuple):
    """States with the actions taken in them, lanes last."""

    state: Array
    action: Array

    def take(self, lanes: Array) -> Moves:
        return Moves(self.state.take(lanes, axis=-1), self.action.take(lanes, axis=-1))


class Recorder(BatchEnv):
    """An env that notes what it is asked."""

    def __init__(self, env: BatchEnv) -> None:
        self._env, self.spec, self.parts = env, env.spec, (env,)
        self._seen: list[Moves] = []

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        return self._env.reset(noise, start)

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        self._seen.append(Moves(state.copy(), action.copy()))
        return self._env.step(state, action, noise)

    def spread(self) -> Moves:
        """Moves from early to late in the episodes."""
        every = Moves(*(np.concatenate(parts, axis=-1) for parts in zip(*self._seen, strict=True)))
        return every.take(np.linspace(0, every.state.shape[1] - 1, _LANES).astype(int))


def _noise(setup: Setup, number: int, lanes: int = _LANES) -> Noise:
    first = (number + 1) * _LANES  # not the noise that the behaviour's episodes began with
    noise = Noise(setup.config.seed, np.arange(first, first + lanes))
    begin_batch(noise, setup.env)
    return noise


def _step(setup: Setup, moves: Moves, noise: int = 0) -> Results:
    state = moves.state.copy()
    step = setup.env.step(state, moves.action, _noise(setup, noise, state.shape[1]))
    found = {"next_obs": state, "reward": step.reward[None], "terminated": step.terminated[None]}
    return {name: values.astype(np.float64) for name, values in found.items()}


def _under_each_noise(setup: Setup, moves: Moves) -> Results:
    """Shaped (noise, component, lane)."""
    results = [_step(setup, moves, noise) for noise in range(_NOISES)]
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _differing(one: Results, other: Results) -> list[str]:
    return [name for name in one if not np.allclose(one[name], other[name], 1e-9, 1e-12)]


def _culprit(env: BatchEnv, column: str) -> str:
    names = [found.name for found in env.user_objects() if found.decides == column]
    return names[0] if names else code_name(env)


def _state(setup: Setup) -> dict[str, object]:
    return snapshot({found.name: found.instance for found in setup.env.user_objects()})


def batch_findings(
    setup: Setup, moves: Moves, rebuild: Rebuild, twin: Rebuild
) -> Iterator[Finding]:
    """`twin` builds the config again without importing it again."""
    try:
        history = list(_history_findings(setup, moves, rebuild, twin))
    except UserCodeError as error:
        error.args = (
            f"{error}. It ran whole episodes, and failed on one step of another batch: keep what "
            "belongs to an episode in its state, not on self",
        )
        raise
    yield from history
    if any(finding.kind == "unsound" for finding in history):
        return
    noisy = {column for finding in history for column in finding.columns}
    for check in (
        _shared_start(setup),
        _lane_faults(setup, moves),
        _seeds(setup, moves, noisy),
        _contradictions(setup, moves),
        _rare_shocks(setup, moves),
        _slight_mixing(setup, moves),
    ):
        if finding := next(check, None):
            yield finding
            return


def _contradictions(setup: Setup, moves: Moves) -> Iterator[Finding]:
    begin_batch(_noise(setup, 0))
    yield from map(Finding.unsound, setup.env.contradictions(*moves))


def _history(setup: Setup, moves: Moves, calls: int) -> Iterator[Results]:
    """The same step again and again, with another in between."""
    for _ in range(calls):
        yield _step(setup, moves)
        _step(setup, moves.take(np.arange(_LANES)[::-1]), noise=1)


def _history_findings(
    setup: Setup, moves: Moves, rebuild: Rebuild, twin: Rebuild
) -> Iterator[Finding]:
    with twin() as built:  # it is new, and `setup` has run some episodes
        new = _step(built, moves)
    results = _history(setup, moves, _AGEING_CALLS)
    first, before = next(results), _state(setup)
    columns, drifting = _differing(first, next(results)), changed_names(before, _state(setup))
    if drifting and not columns:  # a counter is harmless unless it reaches the rows
        columns = next(filter(None, (_differing(first, result) for result in results)), [])
    for column in dict.fromkeys(columns + _differing(new, first)):
        name, takes = _culprit(setup.env, column), []
        for _ in range(3):
            with rebuild() as fresh:
                takes.append([result[column] for result in _history(fresh, moves, 3)])
        if all(np.array_equal(take, takes[0]) for take in takes):
            yield Finding.unsound(
                f"in {name}, state is kept from one step to the next: the same state, action and "
                f"noise gave another {column} later.{keeps(drifting)} Many episodes take turns on "
                "one instance, so put what an episode must remember into its state, or write a "
                "SimpleEnv"
            )
        elif all(np.array_equal(result, take[0]) for take in takes for result in take):
            yield Finding.unsound(
                f"each instance of {name} is another world: the same state, action and noise "
                f"gave another {column}. Draw its coefficients from self.random_"
            )
        else:
            yield Finding.unrepeatable(
                f"{name} is not deterministic: in two runs with one seed, {column} differs. The "
                "data is sound, but cannot be rebuilt. To repeat it, draw from self.random_",
                [column],
            )


def _varies(values: Array, axis: int) -> Array:
    """Per component of (noise, component, lane): whether it varies by more than rounding."""
    spread = np.ptp(values, axis=axis, keepdims=True).max(axis=(0, 2))
    return np.asarray(spread > 1e-5 * np.abs(values).max(axis=(0, 2)) + 1e-7)


def _moves_together(values: Array) -> bool:
    """Whether equal lanes are more alike within a batch than across batches (an F-test)."""
    between = values.mean(axis=2).var(axis=0, ddof=1) * values.shape[2]
    within = values.var(axis=2, ddof=1).mean(axis=0)
    return bool((_varies(values, axis=0) & (between > _SURE * within)).any())


def _shared_start(setup: Setup) -> Iterator[Finding]:
    starts = np.array([setup.env.reset(_noise(setup, n)).state for n in range(_NOISES)], float)
    if _moves_together(starts):
        yield _one_start(setup)


def _one_start(setup: Setup) -> Finding:
    return Finding.unsound(
        f"{code_name(setup.env)} gives a whole batch of episodes the same noise at the start. "
        "Draw a value for each episode, as in size=n"
    )


def _lane_faults(setup: Setup, moves: Moves) -> Iterator[Finding]:
    lanes = np.arange(_LANES)
    for point in _POINTS:
        copies = _under_each_noise(setup, moves.take(np.full(_LANES, point)))
        among_others = _under_each_noise(setup, moves.take(np.where(lanes % 2, lanes, point)))
        for column, values in copies.items():
            name = _culprit(setup.env, column)
            if _moves_together(values):
                yield Finding.unsound(
                    f"{name} gives a whole batch of episodes the same noise: from one state and "
                    f"action, their {column} moved together. Draw a value for each episode, as "
                    "in size=states.shape or size=mask.sum()"
                )
            if (_varies(values, axis=2) & ~_varies(values, axis=0)).any():
                yield Finding.unsound(
                    f"in {name}, {column} depends on an episode's place in the batch, and not on "
                    "the seed. Draw noise from self.random_, without seeding it again"
                )
            # Where the other lanes only shift the draws, these gaps are noise around zero.
            gaps = (values - among_others[column])[..., ::2]
            error = gaps.std(axis=(0, 2)) / np.sqrt(gaps[:, 0].size)
            rounding = 1e-5 * np.abs(values).max(axis=(0, 2)) + 1e-6
            if (np.abs(gaps.mean(axis=(0, 2))) > _SURE * error + rounding).any():
                yield _mixes(setup, column)


def _mixes(setup: Setup, column: str) -> Finding:
    return Finding.unsound(
        f"{_culprit(setup.env, column)} mixes the episodes of a batch: one episode's {column} "
        "changed with the states of the others. Give sums, means and norms an axis, clip at fixed "
        "bounds, and keep nothing between calls"
    )


def _calls_per_episode(setup: Setup) -> bool:
    return (setup.env.mode.batch_limit or 0) <= PER_SAMPLE_LANES


def _slight_mixing(setup: Setup, moves: Moves) -> Iterator[Finding]:
    def step(lanes: Array, noise: int) -> Results:
        return _step(setup, moves.take(lanes), noise)

    batching = fixed_batching(setup.env, setup.behavior, setup.config.episodes)
    if not batching or _calls_per_episode(setup):
        return
    largest = int(np.abs(moves.state).sum(axis=0).argmax())
    column = crowded_column(step, (*_POINTS, largest), _LANES, max(batching.lanes, _LANES))
    if column := column or mixed_column(step, _POINTS, _LANES):
        yield _mixes(setup, column)


def _rare_shocks(setup: Setup, moves: Moves) -> Iterator[Finding]:
    if _calls_per_episode(setup):
        return
    copies = [moves.take(np.full(_LANES, point)) for point in _POINTS]
    if (column := shocked_column(setup.env, setup.config.seed, copies)) == "start":
        yield _one_start(setup)
    elif column:
        yield Finding.unsound(
            f"{_culprit(setup.env, column)} gives a whole batch of episodes the same rare event: "
            f"now and then, every episode's {column} jumped at once. Draw a value for each "
            "episode, as in rng.random(len(states)) < chance"
        )


def _seeds(setup: Setup, moves: Moves, noisy: set[str]) -> Iterator[Finding]:
    """A seed that the code sets whatever the state pins its noise."""
    fixed: list[set[int]] = []
    for point in _POINTS:
        with watching_seeds() as seeds:
            _step(setup, moves.take(np.full(_LANES, point)), noise=point)
        fixed.append(set(seeds))
    if common := set.intersection(*fixed):
        plain = _step(setup, moves)
        with watching_seeds(change=common):
            columns = [c for c in _differing(plain, _step(setup, moves)) if c not in noisy]
        if columns:
            yield Finding.unsound(
                f"{_culprit(setup.env, columns[0])} seeds a generator with a fixed number at "
                f"every step, so {columns[0]} always has the same noise. Draw noise from "
                "self.random_, and fixed coefficients in the constructor"
            )
