"""True values: exact on a table, simulated elsewhere. Datasets that share a world share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Inputs, Policy
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.spaces import Field
from basicgym_cli.dataset.models import (
    TrueValue,
)
from basicgym_cli.envs.tabular.env import CHUNK_STATES
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.moments import Moments
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.batching import Batching, cuts, fixed_batching, truth_task_episodes
from basicgym_cli.planning.setup import Setup, identity, world_identity
from basicgym_cli.planning.sizing import fastest_lanes
from basicgym_cli.planning.task import Receipt, Task, rolled
from basicgym_cli.rollout.loop import begin_batch, endless, most_steps

_BUILT_IN_EPISODES, _FOREIGN_EPISODES = 100_000, 1000


def probs_by_state(policy: Policy, spec: EnvSpec) -> Array:
    """A Markov policy's probabilities on a table, as (state, action) over `spec.mdp.states`."""
    assert spec.mdp
    if not policy.mode.batch_invariant:
        begin_batch(Noise(None, np.zeros(1, np.int64)), policy)
    probs = np.empty((len(spec.mdp.states), spec.actions.size))
    for start in range(0, len(probs), CHUNK_STATES):
        inputs = Inputs((spec.mdp.observe(spec.mdp.states[start : start + CHUNK_STATES]),))
        probs[start : start + inputs.lanes] = policy.distribution(inputs).parameters()["probs"].T
    return probs


class TruthReceipt(Receipt):
    returns: Moments  # an exact value is a sample of one


@dataclass(frozen=True)
class Exact(Task):
    receipt_type = TruthReceipt
    policy: str

    def work(self, setup: Setup) -> TruthReceipt:
        spec = setup.env.spec
        assert spec.mdp
        probs = probs_by_state(setup.policies[self.policy], spec)
        # Without a limit, go on for as long as the chance of running keeps shrinking to nothing.
        steps = spec.horizon or 10 * most_steps(spec)
        value, unfinished = spec.mdp.value(probs, setup.config.gamma, steps)
        if unfinished > 1e-15 and not spec.horizon:
            raise endless(steps)
        return TruthReceipt(returns=Moments.of(np.array([value])))


@dataclass(frozen=True)
class Simulated(Task):
    receipt_type = TruthReceipt
    policy: str
    episodes: range
    batching: Batching

    def work(self, setup: Setup) -> TruthReceipt:
        env, policy = setup.env, setup.policies[self.policy]
        reward = "expected_reward" if env.spec.expected_reward == "exact" else "reward"
        fields, length = [Field(reward, (), "float64")], env.spec.horizon or 100
        batches = rolled(env, policy, None, self.episodes, self.batching, fields, length)
        returns = np.concatenate([tape.discounted_sums(setup.config.gamma) for _, tape in batches])
        return TruthReceipt(returns=Moments.of(returns))


def _tasks(setup: Setup, name: str, policy: Policy, key: str) -> list[Task]:
    env, truth = setup.env, setup.config.truth
    length = env.spec.horizon or 1000
    if env.spec.mdp and policy.family.markov:
        return [Exact(key, setup.job, len(env.spec.mdp.states), name)]
    episodes = (truth and truth.episodes) or (
        _FOREIGN_EPISODES if (env.mode & policy.mode).keeps_instances else _BUILT_IN_EPISODES
    )
    batch = fixed_batching(env, policy, episodes)
    batch = batch or Batching(fastest_lanes(env, policy, 8 * length), 1)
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
            question = (world_identity(config), identity((params, config.gamma, config.truth)))
            if question not in self._by_question:
                key = f"truth-{len(self._by_question)}"
                self._by_question[question] = _tasks(setup, name, setup.policies[name], key)
            asked[name] = self._by_question[question]
        return asked


def true_value(tasks: Sequence[Task], receipts: Mapping[str, Any]) -> TrueValue:
    """One policy's value, from the receipts of the tasks that `Truths.ask` gave for it."""
    total = Moments.pooled([receipts[task.key].returns for task in tasks])
    if isinstance(tasks[0], Exact):
        return TrueValue(value=total.mean, stderr=0.0, method="exact")
    return TrueValue(value=total.mean, stderr=total.stderr, method="monte_carlo", episodes=total.n)
