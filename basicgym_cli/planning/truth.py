"""True values: exact on a table, simulated elsewhere. Datasets that share a world share them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from basicgym_cli.core.contracts import Policy
from basicgym_cli.core.spaces import Field
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.digest import power_of_two_below
from basicgym_cli.envs.tabular.env import CHUNK_STATES, Tabular
from basicgym_cli.envs.tabular.table import policy_value
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.layout import Batching, batching, cuts
from basicgym_cli.planning.setup import Setup, identity, world_identity
from basicgym_cli.planning.tally import deviation, moments, pooled
from basicgym_cli.planning.task import Task, rolled
from basicgym_cli.rollout.loop import declared_horizon, endless, horizon, prepare_user_code

_BUILT_IN_EPISODES, _FOREIGN_EPISODES = 100_000, 1000


@dataclass(frozen=True)
class Exact(Task):
    policy: str

    def work(self, setup: Setup) -> Json:
        env, policy = setup.env, setup.policies[self.policy]
        assert isinstance(env, Tabular)
        if policy.lanes:
            prepare_user_code(Noise(None, np.zeros(1, np.int64)), policy)
        probs = np.empty((len(env.states), env.actions.size))
        for start in range(0, len(probs), CHUNK_STATES):
            states = env.states[start : start + CHUNK_STATES]
            probs[start : start + len(states)] = policy.assess(
                (env.observe(states),), np.zeros(len(states), np.int32)
            )[1].T
        # Without a limit, go on for as long as the chance of running keeps shrinking to nothing.
        steps = declared_horizon(env) or 10 * horizon(env)
        value, unfinished = policy_value(env.table, env.states, probs, setup.config.gamma, steps)
        if unfinished > 1e-15 and not declared_horizon(env):
            raise endless(steps)
        return {"value": value}


@dataclass(frozen=True)
class Simulated(Task):
    policy: str
    episodes: range
    batching: Batching

    def work(self, setup: Setup) -> Json:
        env, policy = setup.env, setup.policies[self.policy]
        reward = "expected_reward" if env.exact_expected_reward else "reward"
        fields, length = [Field(reward, (), "float64")], declared_horizon(env) or 100
        batches = rolled(env, policy, None, self.episodes, self.batching, fields, length)
        return moments(
            np.concatenate([tape.discounted_sums(setup.config.gamma) for _, tape in batches])
        )


def _tasks(setup: Setup, name: str, policy: Policy, key: str) -> list[Task]:
    env, truth = setup.env, setup.config.truth
    length = declared_horizon(env) or 1000
    if isinstance(env, Tabular):
        return [Exact(key, setup.job, len(env.table.kind), name)]
    episodes = (truth and truth.episodes) or (
        _FOREIGN_EPISODES if env.has_instances else _BUILT_IN_EPISODES
    )
    batch = batching(env, policy, episodes, length, step_bytes=8)
    # The sums are rounded per task, so this size is part of the data version.
    size = power_of_two_below(min(2**22 / length, 2**14 if env.lanes is None else episodes / 16))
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


def true_value(tasks: Sequence[Task], receipts: Mapping[str, Json]) -> Json:
    if isinstance(tasks[0], Exact):
        return {"value": receipts[tasks[0].key]["value"], "stderr": 0.0, "method": "exact"}
    total = pooled([receipts[task.key] for task in tasks])
    stderr = deviation(total) / math.sqrt(total["n"])
    return {
        "value": total["mean"],
        "stderr": stderr,
        "method": "monte_carlo",
        "episodes": total["n"],
    }
