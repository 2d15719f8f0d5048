import itertools

import numpy as np
import pytest
from scipy import optimize, stats

import basicgym_cli as bg
from basicgym_cli.config.source import ConfigSource
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning import truth
from basicgym_cli.workflows.lock import write_lock
from support import EPSILON, ref, returns, run_json, user_env, write_config

LEVELS = np.arange(0.005, 1, 0.01)
LEANING = {"type": "categorical", "probs": [0.73, 0.27]}


def true_value(make, env, **config):
    return make(env, **{"truth": {}} | config).manifest["true_values"]["behavior"]


def assert_quantiles_of_logs(dataset, gamma, is_exact):
    found = dataset.manifest["true_values"]["behavior"]
    sample = np.sort(returns(dataset.to_numpy(), gamma))
    edges = np.array(found["quantiles"])
    assert (found["quantile_episodes"] is None) == is_exact
    assert (sample.searchsorted(edges - 1e-9) / len(sample) < LEVELS + 0.015).all()
    assert (sample.searchsorted(edges + 1e-9) / len(sample) > LEVELS - 0.015).all()


def enumerated_graph(horizon, gamma, slip):
    """Each step reaches the good state or the bad one; the last pays as the one before it did."""
    good = 0.73 * (1 - slip) + 0.27 * slip
    paths = np.array(list(itertools.product([1, -1], repeat=horizon - 1)))
    gains = np.column_stack([paths, paths[:, -1]]) @ gamma ** np.arange(horizon)
    return gains, np.where(paths > 0, good, 1 - good).prod(axis=1)


@pytest.mark.parametrize(("horizon", "gamma", "slip"), [(4, 1, 0), (4, 0.9, 0.2), (12, 0.8, 0.1)])
def test_quantiles_are_those_of_an_enumerated_graph(make, horizon, gamma, slip):
    env = {"id": "Graph-v0", "horizon": horizon, "slip": slip}
    found = true_value(make, env, gamma=gamma, behavior=LEANING)
    gains, chances = enumerated_graph(horizon, gamma, slip)
    expected = np.quantile(gains, LEVELS, weights=chances, method="inverted_cdf")
    assert found["quantiles"] == pytest.approx(expected, abs=1e-12)
    assert found["quantile_episodes"] is None


def test_a_long_graph_is_enumerated_while_it_fits_the_budget(make):
    found = true_value(make, {"id": "Graph-v0", "horizon": 601}, episodes=2)
    # Of its 600 fair coins, the last counts twice.
    gains = np.arange(-601, 602, 2)
    chances = sum(stats.binom.pmf((gains - last + 599) // 2, 599, 0.5) for last in (2, -2))
    assert found["quantile_episodes"] is None
    assert found["quantiles"] == list(
        np.quantile(gains, LEVELS, weights=chances, method="inverted_cdf")
    )


def test_exact_quantiles_hold_the_reward_noise(make):
    found = true_value(make, {"id": "Graph-v0", "reward_std": 0.4}, gamma=0.9, behavior=LEANING)
    gains, chances = enumerated_graph(4, 0.9, 0)
    each = stats.norm(gains, 0.4 * np.linalg.norm(0.9 ** np.arange(4)))
    expected = [optimize.brentq(lambda x, p=p: each.cdf(x) @ chances - p, -9, 9) for p in LEVELS]
    assert found["quantiles"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("horizon", "reward_std"), [(4, 0.4), (30, 0.4), (30, 0)])
def test_a_mixtures_quantiles_are_those_of_its_logs(make, horizon, reward_std):
    """At 30 steps the expert's one return is enumerated, and the others are sampled."""
    env = {"id": "Graph-v0", "horizon": horizon, "reward_std": reward_std}
    members = {"a": "uniform", "b": "expert", "c": LEANING}
    behavior = {"type": "mixture", "of": members, "weights": [1, 2, 5]}
    dataset = make(env, 20_000, behavior=behavior, gamma=0.9, truth={})
    assert_quantiles_of_logs(dataset, 0.9, is_exact=horizon == 4)


@pytest.mark.parametrize(
    ("env", "config", "is_exact"),
    [
        ("FrozenLake-v1", {"gamma": 0.9}, True),
        ("Sepsis-v0", {"gamma": 0.9}, True),
        ("Racetrack-v0", {"max_steps": 12}, True),
        ("Racetrack-v0", {"gamma": 0.97, "max_steps": 60}, False),
        ({"id": "Graph-v0", "horizon": 40, "reward_std": 2}, {"gamma": 0.95}, False),
    ],
)
def test_a_tables_quantiles_are_those_of_its_logs(make, env, config, is_exact):
    dataset = make(env, 20_000, behavior=EPSILON, truth={}, **config)
    assert_quantiles_of_logs(dataset, config.get("gamma", 1), is_exact)


def test_simulated_quantiles_hold_the_reward_noise_for_any_workers(make, monkeypatch):
    monkeypatch.setattr(truth, "_QUANTILE_EPISODES", 80_000)
    reward = {"class": ref("worlds:Level"), "args": {"level": 3}}
    env = {"id": "BasicEnv", "step_per_episode": 4, "reward_std": 0.5, "RewardFunction": reward}
    found = true_value(make, env)
    assert (found["value"], found["episodes"]) == (12, 100_000)
    assert 80_000 <= found["quantile_episodes"] < 90_000
    assert stats.norm(12, 1).cdf(found["quantiles"]) == pytest.approx(LEVELS, abs=0.006)
    one, two = (true_value(make, {"id": "BasicEnv", "reward_std": 1}, workers=n) for n in (1, 2))
    assert one == two


def test_the_truth_grows_with_the_logs_up_to_its_cap(make, monkeypatch):
    monkeypatch.setattr(truth, "_FOREIGN_EPISODES", (1000, 3000))
    suite = make(user_env("Words"), truth={}, sweep={"episodes": [10, 500, 900]})
    assert [d.metadata.true_values["behavior"].episodes for d in suite] == [1000, 2000, 3000]


def test_sampled_quantiles_are_the_same_from_a_cached_kernel(make, tmp_path):
    config = {"env": {"id": "Graph-v0", "horizon": 40}, "gamma": 0.9, "truth": {}}
    here = true_value(make, **config)
    there = run_json("generate", write_config(tmp_path / "long.yaml", episodes=2, **config))
    assert here["quantile_episodes"] == 100_000
    assert there["true_values"]["behavior"] == here


@pytest.mark.parametrize("asked", [{"truth": {}}, {"targets": {"t": "uniform"}}])
def test_a_lock_with_a_smaller_truth_is_kept_by_naming_its_size(monkeypatch, tmp_path, asked):
    path = write_config(tmp_path / "c.yaml", env="Blackjack-v1", episodes=300, **asked)
    with monkeypatch.context() as earlier:
        earlier.setattr(truth, "_TIMES_THE_LOGS", 0)
        write_lock(ConfigSource(path), Executor(1))
    with pytest.raises(bg.BasicGymError, match=r"set `truth: {episodes: 1000}`"):
        bg.generate(path, "out", locked=True, workers=1)
    with pytest.raises(bg.BasicGymError, match="gamma was"):
        bg.generate(path, "out", set={"truth.episodes": 1000, "gamma": 0.5}, locked=True)
    kept = bg.generate(path, "out", set={"truth.episodes": 1000}, locked=True, workers=1)
    assert kept.metadata.true_values["behavior"].episodes == 1000
