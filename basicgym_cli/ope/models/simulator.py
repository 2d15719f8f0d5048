"""Q from a learned simulator: the target is rolled out in envs that are learned from the logs.

There are two, each from half of the episodes, and each starts from the other half's first states.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from basicgym_cli.core.cores import map_on_cores
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.least_squares import least_squares, polynomial
from basicgym_cli.ope.models.contract import Uncertainty
from basicgym_cli.ope.models.dynamics import Ends, LearnedEnv, Moves, quiet_fits
from basicgym_cli.ope.models.linear import ActionCoder, Features, LinearQ, predict
from basicgym_cli.ope.models.lookalikes import Lookalikes
from basicgym_cli.ope.models.regression import Transitions, pooled
from basicgym_cli.ope.observations import Encoder

_HALVES = 2
_MOST_STEPS, _FEWEST_EPISODES = 150_000, 400  # simulated, per half and policy
_MOST_EXAMPLES = 60_000  # rows that a policy is learned from
_Q_ROWS, _Q_ROOM = 30_000, 128
_MOST_UNEXPLAINED = 0.25
_LEAST_SHARED = 0.8
_MOST_TIMED = 0.05  # of the rewards' variance
_FREEDOM = 10  # nominal: the variance is a sum of parts, two of them from single differences

# From logged rows and noise: an action to take like each row's, and the mean of its code.
Act = Callable[[Array, Noise], tuple[Array, Array]]


def _by_half[T](work: Callable[[int], T]) -> list[T]:
    """Each half has its own seed and sums, so running them side by side changes no bit."""
    return list(map_on_cores(work, range(_HALVES)))


class _Imitation:
    """A policy at states that were never logged: it acts as it does in a similar logged one."""

    def __init__(self, inputs: Array, codes: Array, act: Act, leaf: int) -> None:
        self._act = act
        self._rows = np.sort(np.random.default_rng(0).permutation(len(inputs))[:_MOST_EXAMPLES])
        inputs, codes = inputs[self._rows], codes[self._rows]
        # A tree's cuts follow the axes, so it also gets the directions in which actions change.
        self._directions = least_squares(inputs, codes - codes.mean(axis=0))[:, :8]
        self._alike = Lookalikes(self._extended(inputs), codes, leaf)

    def _extended(self, inputs: Array) -> Array:
        return np.hstack([inputs, inputs @ self._directions])

    def act(
        self, inputs: Array, generator: np.random.Generator, noise: Noise
    ) -> tuple[Array, Array]:
        return self._act(self._rows[self._alike.draw(self._extended(inputs), generator)], noise)


class _Rollout(NamedTuple):
    steps: Transitions
    to_go: Array  # per row, the discounted return from there on

    @property
    def returns(self) -> Array:
        return self.to_go[self.steps.step == 0]


def _fill_in_last_observations(moves: Moves, terminated: Array) -> None:
    """Real logs may repeat the observation where an episode terminates. Then it is predicted."""
    if not terminated.any() or (moves.after != moves.inputs)[terminated].any():
        return
    terms, change = polynomial(np.hstack([moves.inputs, moves.action])), moves.after - moves.inputs
    coefficients = least_squares(terms[~terminated], change[~terminated])
    moves.after[terminated] += terms[terminated] @ coefficients


def _timed_share(sample: Episodes, moves: Moves, errors: Array) -> float:
    """The share of the rewards' variance that a line per step finds in their held-out errors."""
    x = np.column_stack([np.ones(len(errors)), moves.inputs, moves.action])
    found, size = 0.0, x.shape[1]
    for rows in sample.once(Episodes.rows_by_step):
        if len(rows) > 3 * size:
            fitted = x[rows] @ least_squares(x[rows], errors[rows, None])[:, 0]
            by_chance = np.square(errors[rows] - fitted).sum() * size / (len(rows) - size)
            found += fitted @ fitted - by_chance
    return float(found / len(errors) / max(moves.reward.var(), 1e-6 * moves.reward.mean() ** 2))


class Simulator:
    """`miss` is its error in the behaviour's value, which the logs' mean return shows.

    `noise` is the standard error of that comparison. If `is_timed`, rewards depend on the step,
    which it does not know.
    """

    def __init__(
        self, sample: Episodes, encoder: Encoder, coder: ActionCoder, horizon: int
    ) -> None:
        self._sample, self._coder, self._horizon = sample, coder, horizon
        self._features = Features(encoder, coder, _Q_ROOM, waves=True)
        self._inputs, taken = encoder.of(sample), coder.taken(sample.action)
        self._width = coder.actions.size  # of the code that an env needs, without the squares
        after = sample.read([f"next_{field.name}" for field in sample.dataset.obs_fields])
        may_go_on = sample.step < horizon - 1
        ended = may_go_on & (np.roll(sample.step, -1) == 0)
        moves = Moves(
            self._inputs, taken[:, : self._width], sample.reward, encoder(after), ended, may_go_on
        )
        _fill_in_last_observations(moves, sample.read(["terminated"])[0])
        half = sample.episode % _HALVES
        seen = [moves.rows(half != k) for k in range(_HALVES)]
        with quiet_fits():
            ends = list(map(Ends, seen))
            self._envs = _by_half(lambda k: LearnedEnv(seen[k], ends[k], horizon, seed=k))
        errors = np.empty((len(half), encoder.size + 1), np.float32)
        for k, own in enumerate(_by_half(lambda k: self._envs[k].errors(seen[1 - k]))):
            errors[half == k] = own
        self._unexplained = np.square(errors[:, :-1]).mean() / moves.after.var(axis=0).mean()
        self.is_timed = _timed_share(sample, moves, errors[:, -1]) > _MOST_TIMED
        self._behavior = _Imitation(
            self._inputs, moves.action, lambda rows, _: (taken[rows], taken[rows]), leaf=5
        )
        returns = np.concatenate([rollout.returns for rollout in self._roll_out(self._behavior)])
        self.miss = float(returns.mean() - sample.returns.mean())
        self.noise = math.sqrt(sum(x.var() / len(x) for x in (returns, sample.returns)))

    def _roll_out(self, policy: _Imitation) -> list[_Rollout]:
        steps = min(_MOST_STEPS, 2 * len(self._inputs))
        count = max(min(_FEWEST_EPISODES, len(self._sample.first)), steps // self._horizon)
        starts = [np.resize(self._sample.first[k::_HALVES], count) for k in range(_HALVES)]
        return _by_half(lambda k: self._play(self._envs[k], policy, starts[k], seed=k))

    def _play(self, env: LearnedEnv, policy: _Imitation, starts: Array, seed: int) -> _Rollout:
        generator, inputs = np.random.default_rng(seed), self._inputs[starts]
        noise, steps, rows = Noise(seed, np.arange(len(starts))), [], 0
        while len(inputs):
            taken, expected = policy.act(inputs, generator, noise)
            after, reward, ended = env.step(inputs, taken[:, : self._width], generator)
            goes_on = ~ended & (noise.step < self._horizon - 1)
            rows += len(inputs)
            following = np.where(goes_on, rows + goes_on.cumsum() - 1, -1)
            step = np.full(len(inputs), noise.step, np.int32)
            steps.append(Transitions(inputs, taken, expected, reward, step, following))
            inputs, noise.episodes = after[goes_on], noise.episodes[goes_on]
            noise.step += 1
        to_go = np.zeros(rows + 1)  # the spare 0 is what -1 points at
        for one in reversed(steps):
            rows -= len(one.step)
            later = self._sample.gamma * to_go[one.following]
            to_go[rows : rows + len(one.step)] = one.reward + later
        return _Rollout(Transitions(*map(np.concatenate, zip(*steps, strict=True))), to_go[:-1])

    def _imitate(self, target: str) -> _Imitation:
        dataset, stored = self._sample.dataset, self._sample.parameters(target)
        expected = self._coder.expected(dataset.distribution(target, stored)).astype(np.float32)

        def act(rows: Array, noise: Noise) -> tuple[Array, Array]:
            alike = dataset.distribution(target, {name: x[rows] for name, x in stored.items()})
            return self._coder.taken(alike.sample(noise).action.T), expected[rows]

        return _Imitation(self._inputs, expected, act, leaf=2)

    def _with_branches(
        self, env: LearnedEnv, policy: _Imitation, steps: Transitions
    ) -> Transitions:
        """Some simulated steps, each beside a branch that takes one of the behaviour's actions.

        The branches show Q for the actions that the target seldom takes.
        """
        generator, count = np.random.default_rng(0), min(len(steps.step), _Q_ROWS // 2)
        rows, noise = generator.permutation(len(steps.step))[:count], Noise(2, np.arange(count))
        own = Transitions(*(part[rows] for part in steps))
        taken, _ = self._behavior.act(own.inputs, generator, noise)
        after, reward, ended = env.step(own.inputs, taken[:, : self._width], generator)
        places, none = np.arange(count), np.full(count, -1)
        ended |= own.step == self._horizon - 1
        branches = own._replace(
            taken=taken, reward=reward, following=np.where(ended, -1, places + 3 * count)
        )
        parts = [
            own._replace(following=np.where(own.following < 0, -1, places + 2 * count)),
            branches,
            Transitions(*(part[own.following] for part in steps))._replace(step=none),
            Transitions(after, *policy.act(after, generator, noise), reward, none, none),
        ]
        return Transitions(*map(np.concatenate, zip(*parts, strict=True)))

    def _coefficients(self, env: LearnedEnv, policy: _Imitation, rollout: _Rollout) -> Array:
        """Q fitted to the simulated steps, then shifted to their mean return at each step."""
        features, steps = self._features, rollout.steps
        data = self._with_branches(env, policy, steps)
        fit = pooled(features, data, None, self._horizon, self._sample.gamma)
        v = predict(features, fit, steps.inputs, steps.expected, steps.step, 0 * steps.step)
        v = (v * steps.expected).sum(axis=1) if features.discrete else v[:, 0]
        counts = np.bincount(steps.step)
        mean_v, mean_return = (np.bincount(steps.step, x) / counts for x in (v, rollout.to_go))
        apart = v - mean_v[steps.step]
        # Where V varies more than the returns that it should predict, it is shrunk.
        spread, shared = apart @ apart, apart @ (rollout.to_go - mean_return[steps.step])
        share = max(float(shared), 0) / spread if shared < _LEAST_SHARED * spread else 1.0
        fit, shifts = share * fit, mean_return - share * mean_v
        fit[: len(shifts), 0, :, 0] += shifts[:, None]
        return fit

    def _reward_variance(self, env: LearnedEnv, rollout: _Rollout) -> float:
        steps, count = rollout.steps, len(rollout.to_go)
        rows = np.random.default_rng(0).permutation(count)[:_Q_ROWS]
        weights = self._sample.gamma ** steps.step[rows] * count / len(rows) / len(rollout.returns)
        return env.reward_variance(steps.inputs[rows], steps.taken[rows, : self._width], weights)

    def fit(self, target: str) -> LinearQ:
        """The variance adds the simulation's noise, the fits' own and the behaviour's miss."""
        policy = self._imitate(target)
        rollouts = self._roll_out(policy)
        returns = np.concatenate([rollout.returns for rollout in rollouts])
        gap = np.ptp([rollout.returns.mean() for rollout in rollouts])
        # Simulated episodes beyond the logged ones repeat their first states.
        noise = returns.var() / min(len(returns), len(self._sample.first))
        from_rewards = sum(map(self._reward_variance, self._envs, rollouts, strict=True))
        variance = noise + max(gap**2, from_rewards) / 4 + max(self.miss**2, self.noise**2)
        doubt = None
        if self._unexplained > _MOST_UNEXPLAINED:
            doubt = "the simulator predicts held-out steps poorly"
        elif abs(self.miss) > 2.5 * self.noise + 1e-6 * abs(self._sample.returns.mean()):
            doubt = "the simulator misses the behaviour's own mean return"
        fits = _by_half(lambda k: self._coefficients(self._envs[k], policy, rollouts[k]))
        coefficients = np.concatenate(fits, axis=1)
        uncertainty = Uncertainty(float(variance), _FREEDOM, shared=True, doubt=doubt)
        return LinearQ(target, self._features, coefficients, uncertainty)
