import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from basicgym_cli.envs.tabular import env as tabular
from support import CONFIGS, EPSILON, TRUNCATED, assert_same_rows, ref, returns, user_env


def test_a_simulated_value_meets_its_closed_form(make):
    env = {
        "id": "BasicEnv",
        "RewardFunction": ref("worlds:Bowl"),
        "reward_std": 100,
        "action_dim": 2,
    }
    found = make(env, gamma=0.5, max_steps=3, truth={}).manifest["true_values"]["behavior"]
    # Under uniform actions, a - a^2 has mean -1/3 and variance 19/45. Reward noise is left out.
    stderr = np.sqrt(2 * 19 / 45 * (1 + 1 / 4 + 1 / 16) / 100_000)
    assert (found["method"], found["episodes"]) == ("monte_carlo", 100_000)
    assert found["stderr"] == pytest.approx(stderr, rel=0.02)
    assert found["value"] == pytest.approx(1.75 / 3, abs=4 * stderr)


@pytest.mark.parametrize(
    ("env", "policy"),
    [("CartPole-v1", "uniform"), ("Pendulum-v1", {**TRUNCATED, "type": "gaussian"})],
)
def test_a_targets_value_is_the_mean_return_of_its_own_logs(make, env, policy):
    found = make(env, gamma=0.9, targets={"t": policy}, truth={"episodes": 5000}).manifest[
        "true_values"
    ]["t"]
    sample = returns(make(env, 5000, behavior=policy).to_numpy(), 0.9)
    assert found["stderr"] == pytest.approx(stats.sem(sample), rel=0.1)
    assert 1e-9 < abs(found["value"] - sample.mean()) < 6 * found["stderr"]  # close, on other noise


def test_truth_is_the_same_for_every_seed_and_worker_count(make):
    one, other = (
        make(user_env("Words"), seed=n, workers=n, truth={}).manifest["true_values"] for n in (1, 2)
    )
    assert one == other
    assert one["behavior"]["episodes"] == 1000
    assert one["behavior"]["value"] == pytest.approx(0.5 / 0.4, abs=4 * one["behavior"]["stderr"])


def test_there_is_no_truth_unless_asked_for(make):
    assert make("Graph-v0").manifest["true_values"] == {}


def test_a_sweep_gives_each_combination_as_if_alone(make):
    sweep = {"seed": [0, 1], "behavior": [EPSILON, "uniform"], "env.state_dim": [2, 3]}
    suite = bg.load_suite(make("BasicEnv-discrete-v0", workers=2, sweep=sweep).path)
    assert len(suite) == 8
    assert suite[-1].swept == {"seed": 1, "behavior": "uniform", "env.state_dim": 3}
    assert suite[-1].path.endswith("/seed-1_behavior-uniform_state_dim-3")
    for dataset in suite:
        seed, behavior, size = dataset.swept.values()
        alone = make(
            {"id": "BasicEnv-discrete-v0", "state_dim": size}, seed=seed, behavior=behavior
        )
        assert_same_rows(dataset.to_numpy(), alone.to_numpy())


def test_datasets_that_share_a_world_share_one_truth(make, monkeypatch):
    solved, solve = [], tabular.policy_value
    monkeypatch.setattr(tabular, "policy_value", lambda *args: solved.append(1) or solve(*args))
    sweep = {"seed": [0, 1, 2], "behavior.epsilon": [0.3, 0.6], "env.slip": [0, 0.1]}
    suite = make("Graph-v0", behavior=EPSILON, targets={"t": "greedy"}, sweep=sweep)
    assert (len(suite), len(solved)) == (12, 2 * 3)  # two worlds, three policies
    assert [d.manifest["true_values"]["t"]["value"] for d in suite[:2]] == pytest.approx([4, 3.2])


def test_the_shipped_benchmark_ranks_its_targets():
    metrics = bg.evaluate(bg.generate(CONFIGS / "ope_benchmark.yaml", "suite")).attrs["metrics"]
    assert len(metrics) == 3 * 10
    assert {row["n"] for row in metrics if row["estimator"] == "dr"} == {40}
    assert min(row["rank_correlation"] for row in metrics if row["estimator"] == "dr") > 0.9
