"""True values: exact on a table, simulated elsewhere. Datasets that share a world share them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Inputs, Policy
from basicgym_cli.core.cores import map_on_cores
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.models import TrueValue
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.moments import Moments
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.numerics.quantiles import pooled_quantiles, quantiles, sketch
from basicgym_cli.planning.batching import (
    Batching,
    cuts,
    fixed_batching,
    truth_task_episodes,
)
from basicgym_cli.planning.setup import Builder, Job, Setup, identity, world_identity
from basicgym_cli.planning.sizing import fastest_lanes, with_fastest_lanes
from basicgym_cli.planning.task import Receipt, Rollout, Task, Traces, rolled, running
from basicgym_cli.rollout.loop import begin_batch, endless, most_steps

# Unless `truth.episodes` is given: this many times the logs' episodes, between a least and a most.
_TIMES_THE_LOGS = 4
_BUILT_IN_EPISODES, _FOREIGN_EPISODES = (100_000, 4_000_000), (1000, 400_000)
_QUANTILE_EPISODES = 1 << 18  # tasks that start later keep no returns, so that memory is bounded


def probs_by_state(policy: Policy, spec: EnvSpec) -> Array:
    """A Markov policy's probabilities on a table, as (state, action) over `spec.mdp.states`."""
    from basicgym_cli.envs.tabular.env import CHUNK_STATES  # other envs start without its kernels

    assert spec.mdp
    if not policy.mode.batch_invariant:
        begin_batch(Noise(None, np.zeros(1, np.int64)), policy)
    probs = np.empty((len(spec.mdp.states), spec.actions.size))
    for start in range(0, len(probs), CHUNK_STATES):
        states = spec.mdp.states[start : start + CHUNK_STATES]
        inputs = Inputs((spec.mdp.observe(states),), spec.mdp.mask(states))
        probs[start : start + inputs.lanes] = policy.distribution(inputs).parameters()["probs"].T
    return probs


def _members_probs(policy: Policy, spec: EnvSpec) -> Iterator[tuple[Array, float]]:
    """One at a time, since each can be as large as the table."""
    return ((probs_by_state(member, spec), share) for member, share in policy.members)


def solved_steps(spec: EnvSpec) -> int:
    """How far a table is followed. Without a limit, the chance of running must have died out."""
    return spec.horizon or 10 * most_steps(spec)


def _exact_value(spec: EnvSpec, probs: Array, gamma: float) -> float:
    assert spec.mdp
    value, unfinished = spec.mdp.value(probs, gamma, solved_steps(spec))
    if unfinished > 1e-15 and not spec.horizon:
        raise endless(solved_steps(spec))
    return value


class ExactReceipt(Receipt):
    truth: TrueValue


class SimulatedReceipt(Receipt):
    returns: Moments  # of expected rewards, where the env knows them
    sketch: list[float]  # of the returns with their reward noise


@dataclass(frozen=True)
class Exact(Task):
    receipt_type = ExactReceipt
    policy: str

    def work(self, setup: Setup) -> ExactReceipt:
        spec = setup.env.spec
        assert spec.mdp
        gamma, steps = setup.config.gamma, solved_steps(spec)
        values, parts, sampled = [], [], 0
        for probs, share in _members_probs(setup.policies[self.policy], spec):
            values.append(share * _exact_value(spec, probs, gamma))
            returns, episodes = spec.mdp.returns(probs, gamma, steps, share)
            parts.append(returns)
            sampled += episodes
        truth = TrueValue(
            value=math.fsum(values),
            stderr=0.0,
            method="exact",
            quantiles=list(pooled_quantiles(parts)),
            quantile_episodes=sampled or None,
        )
        return ExactReceipt(truth=truth)


@dataclass(frozen=True)
class Simulated(Task):
    receipt_type = SimulatedReceipt
    policy: str
    episodes: range
    batching: Batching

    def rollout(self, episodes: range) -> Rollout:
        return Rollout(self.policy, None, episodes, self.batching.lanes)

    def work(self, setup: Setup) -> SimulatedReceipt:
        env, policy = setup.env, setup.policies[self.policy]
        is_kept, gamma = self.episodes.start < _QUANTILE_EPISODES, setup.config.gamma
        mean = "expected_reward" if env.spec.expected_reward == "exact" else "reward"
        names = dict.fromkeys([mean, "reward"] if is_kept else [mean])
        fields, length = [Field(name, (), "float64") for name in names], env.spec.horizon or 100
        traces: Traces = {}
        batches = rolled(env, policy, None, self.episodes, self.batching, fields, length, traces)
        sums = np.hstack(
            [[tape.discounted_sums(gamma, i) for i in range(len(fields))] for _, tape in batches]
        )
        kept = list(sketch(sums[-1])) if is_kept else []
        return SimulatedReceipt(returns=Moments.of(sums[0]), sketch=kept, traces=traces)


def _episodes(setup: Setup, policy: Policy) -> int | None:
    """How many episodes a policy's value is simulated on. None if it is exact."""
    config, is_foreign = setup.config, (setup.env.mode & policy.mode).keeps_instances
    if setup.env.spec.mdp and all(family.markov for family in policy.member_families):
        return None
    least, most = _FOREIGN_EPISODES if is_foreign else _BUILT_IN_EPISODES
    times = _TIMES_THE_LOGS + bool(config.transitions)  # their episodes are only an estimate
    usual = min(max(times * config.episodes, least), most)
    return (config.truth and config.truth.episodes) or usual


def _tasks(setup: Setup, name: str, episodes: int | None, key: str) -> list[Task]:
    env, policy = setup.env, setup.policies[name]
    length = env.spec.horizon or 1000
    if episodes is None:
        assert env.spec.mdp
        return [Exact(key, setup.job, len(env.spec.mdp.states), name)]
    batch = fixed_batching(env, policy, episodes)
    batch = batch or Batching(fastest_lanes(env, policy, 16 * length), 1)
    batch = with_fastest_lanes(batch, setup, [policy])
    size = truth_task_episodes(env, episodes)
    return [
        Simulated(f"{key}-{part.start}", setup.job, len(part) * length, name, part, batch)
        for part in cuts(range(episodes), max(size, batch.lifetime))
    ]


class Truths:
    """The truth tasks of a run."""

    def __init__(self) -> None:
        self._by_question: dict[object, list[Task]] = {}

    @property
    def tasks(self) -> list[Task]:
        return [task for tasks in self._by_question.values() for task in tasks]

    def ask(self, setup: Setup) -> dict[str, list[Task]]:
        """The tasks behind each policy's value, reusing those that another dataset asked for."""
        config, asked = setup.config, {}
        if not config.wants_truth:
            return {}
        for name, params in {"behavior": config.behavior, **config.targets}.items():
            episodes = _episodes(setup, setup.policies[name])
            hidden = config.hide if name in config.targets else []
            question = (world_identity(config), identity((params, config.gamma, episodes, hidden)))
            if question not in self._by_question:
                key = f"truth-{len(self._by_question)}"
                self._by_question[question] = _tasks(setup, name, episodes, key)
            asked[name] = self._by_question[question]
        return asked


def true_value(tasks: Sequence[Task], receipts: Mapping[str, Any]) -> TrueValue:
    """One policy's value, from the receipts of the tasks that `Truths.ask` gave for it."""
    if isinstance(tasks[0], Exact):
        return receipts[tasks[0].key].truth
    done: list[SimulatedReceipt] = [receipts[task.key] for task in tasks]
    total, kept = Moments.pooled([one.returns for one in done]), [one for one in done if one.sketch]
    points = np.concatenate([one.sketch for one in kept])
    weights = np.concatenate([[one.returns.n / len(one.sketch)] * len(one.sketch) for one in kept])
    return TrueValue(
        value=total.mean,
        stderr=total.stderr,
        method="monte_carlo",
        episodes=total.n,
        quantiles=list(quantiles(points, weights)),
        quantile_episodes=sum(one.returns.n for one in kept),
    )


def mean_return(builder: Builder, job: Job, name: str, episodes: int) -> tuple[float, float]:
    """A policy's undiscounted value and its standard error, worked out in this process."""
    setup = builder.setup(job._replace(config=job.config.model_copy(update={"gamma": 1.0})))
    spec, policy = setup.env.spec, setup.policies[name]
    if _episodes(setup, policy) is None:
        with running(setup):
            members = _members_probs(policy, spec)
            return math.fsum(
                share * _exact_value(spec, probs, 1.0) for probs, share in members
            ), 0.0
    tasks, each = _tasks(setup, name, episodes, ""), map_on_cores if setup.mode.thread_safe else map
    found = true_value(tasks, dict(each(lambda task: (task.key, task.run(builder)), tasks)))
    return found.value, found.stderr
