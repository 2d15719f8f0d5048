import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import basicgym_cli as bg
from basicgym_cli.ope import episodes
from basicgym_cli.ope.estimators import NAMES
from basicgym_cli.ope.estimators.averages import Mean
from basicgym_cli.ope.estimators.doubly_robust import corrected
from support import EPSILON, TRUNCATED, ref, returns

WEIGHTED = ["tis", "pdis", "sntis", "snpdis"]
QUICK = {"episodes": 2}


def odds(p):
    return {"type": "categorical", "probs": [p, 1 - p]}


def estimates(dataset, *names):
    return bg.evaluate(dataset, names).set_index("estimator")["estimate"].to_dict()


def graph_study(make, slip, seeds, *names):
    env = {"id": "Graph-v0", "horizon": 4, "slip": slip}
    config = {"gamma": 0.98, "behavior": odds(0.6), "targets": {"t": odds(0.8)}}
    suite = make(env, 256, **config, sweep={"seed": list(range(seeds))})
    return bg.evaluate(suite, names)


def metrics_of(found):
    return pd.DataFrame(found.attrs["metrics"]).set_index("estimator")


def test_relative_mse_on_graph_is_near_the_exact_one(make):
    found = metrics_of(graph_study(make, 0, 1500, "tis", "pdis"))["relative_mse"]
    # A mean of 1,500 squared normal errors has a relative deviation of 3.7%.
    assert found.to_dict() == pytest.approx({"tis": 0.012227, "pdis": 0.006403}, rel=0.1)


def test_every_interval_covers_92_to_98_percent(make):
    found = graph_study(make, 0.25, 1000)
    assert found["ci_low"].notna().all()
    coverage = metrics_of(found)["coverage"]
    assert len(coverage) == 10
    assert coverage.between(0.92, 0.98).all(), coverage


@pytest.mark.parametrize(
    ("env", "behavior", "twin"),
    [
        ("CartPole-v1", "uniform", odds(0.5)),
        ("BasicEnv", TRUNCATED, {**TRUNCATED, "sigma": [0.5] * 3}),
    ],
)
def test_on_policy_every_weight_is_one(make, env, behavior, twin):
    # A target that is written as the behaviour is would get a copy of its pscores.
    dataset = make(env, 200, gamma=0.9, behavior=behavior, targets={"t": twin}, truth=QUICK)
    rows, config = dataset.to_numpy(), dataset.manifest["config"]
    assert config["targets"]["t"] != config["behavior"]
    np.testing.assert_allclose(rows["pscore_t"], rows["pscore"], rtol=1e-14)
    sample, found = returns(rows, 0.9), bg.evaluate(dataset, WEIGHTED)
    np.testing.assert_allclose(found["estimate"], sample.mean(), rtol=1e-12)
    interval = stats.ttest_1samp(sample, 0).confidence_interval()
    np.testing.assert_allclose(found[["ci_low", "ci_high"]], [interval] * 4, rtol=1e-5)
    assert set(found["effective_sample_size"]) == {200}


def padded(rows, values):
    table = np.zeros((rows["episode"][-1] + 1, rows["step"].max() + 1))
    table[rows["episode"], rows["step"]] = values
    return table


def textbook(rows, gamma):
    logs = padded(rows, np.log(rows["pscore_t"] / rows["pscore"])).cumsum(axis=1)
    paid, shares = padded(rows, gamma ** rows["step"] * rows["reward"]), special.softmax(logs, 0)
    return {
        "tis": (np.exp(logs[:, -1]) * paid.sum(axis=1)).mean(),
        "pdis": (np.exp(logs) * paid).sum(axis=1).mean(),
        "sntis": shares[:, -1] @ paid.sum(axis=1),
        "snpdis": (shares * paid).sum(),
    }


@given(st.floats(0.5, 1), st.floats(0.1, 1), st.integers(0, 1000), st.sampled_from([100, 10**6]))
def test_streamed_estimates_equal_the_formulas(make, monkeypatch, gamma, epsilon, seed, chunk):
    monkeypatch.setattr(episodes, "_CHUNK_ROWS", chunk)
    targets = {"t": {**EPSILON, "epsilon": epsilon}}
    dataset = make("CartPole-v1", 30, seed=seed, gamma=gamma, targets=targets, truth=QUICK)
    assert estimates(dataset, *WEIGHTED) == pytest.approx(textbook(dataset.to_numpy(), gamma))


def test_dr_without_a_model_is_pdis(make):
    dataset = make("CartPole-v1", gamma=0.9, targets={"t": EPSILON}, truth=QUICK)
    logged, total = episodes.Episodes(dataset), Mean(50, 500)
    zero = np.zeros(dataset.manifest["rows"])
    total.add(corrected(logged, logged.log_weights("t"), zero, zero))
    assert total.result().value == pytest.approx(estimates(dataset, "pdis")["pdis"], rel=1e-12)


def test_nothing_underflows_at_1000_steps(make):
    env = {"id": "BasicEnv-discrete-v0", "step_per_episode": 1000}
    dataset = make(env, 20, targets={"t": {**EPSILON, "epsilon": 0.01}}, truth=QUICK)
    rows, found = dataset.to_numpy(), estimates(dataset)
    assert np.bincount(rows["episode"], np.log(rows["pscore_t"] / rows["pscore"])).max() < -800
    expected = textbook(rows, 1)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert abs(found["sntis"]) > 1
    assert np.isfinite(list(found.values())).all()
    same = make(env, 20, targets={"t": "uniform"}, truth=QUICK)
    assert estimates(same, "tis")["tis"] == pytest.approx(returns(same.to_numpy()).mean())


@pytest.mark.parametrize(
    ("env", "behavior", "target"),
    [
        (
            {"id": "BasicEnv", "step_per_episode": 3},
            {**TRUNCATED, "sigma": 1},
            {**TRUNCATED, "sigma": 0.7},
        ),
        (
            {"id": "BasicEnv", "step_per_episode": 3},
            {"type": "gaussian", "sigma": 1},
            {"type": "gaussian", "sigma": 0.8},
        ),
        (
            {"id": "BasicEnv-discrete-v0", "step_per_episode": 3},
            {**EPSILON, "epsilon": 0.6},
            EPSILON,
        ),
        ("FrozenLake-v1", EPSILON, {**EPSILON, "epsilon": 0.2}),
        ("Racetrack-v0", {**EPSILON, "epsilon": 0.15}, {**EPSILON, "epsilon": 0.1}),
    ],
)
def test_every_estimator_finds_the_truth(make, env, behavior, target):
    dataset = make(env, 20_000, gamma=0.95, behavior=behavior, targets={"t": target})
    found = bg.evaluate(dataset)
    assert len(found) == 10
    error, width = (
        (found["estimate"] - found["true_value"]).abs(),
        found["ci_high"] - found["ci_low"],
    )
    gap = (found["behavior_value"] - found["true_value"]).abs()
    assert (error < 0.25 * gap).all(), found
    assert (error < width + 4 * found["true_stderr"])[width.notna()].all(), found


def test_a_gaussian_target_under_uniform_is_not_covered(make):
    dataset = make("BasicEnv", 2000, targets={"t": {"type": "gaussian", "sigma": 1}})
    rows, found = dataset.to_numpy(), bg.evaluate(dataset)
    assert (rows["pscore_t"] / rows["pscore"]).mean() < 0.2
    assert not dataset.manifest["coverage"]["t"]["covered"]
    assert found["estimator"].tolist() == ["dm"]
    assert "does not cover" in found.attrs["notes"][0]


def test_a_discrete_target_that_the_behaviour_does_not_cover(make):
    targets = {"inside": odds(1), "outside": odds(0.9)}
    coverage = make("Graph-v0", behavior=odds(1), targets=targets).manifest["coverage"]
    assert {name: one["covered"] for name, one in coverage.items()} == {
        "inside": True,
        "outside": False,
    }


def test_a_deterministic_continuous_target_gets_every_estimator(make):
    # Linear moves, a bilinear reward and a linear target: Q is quadratic, as the model is.
    env = {
        "id": "BasicEnv",
        "StateTransitionFunction": ref("worlds:BatchDrift"),
        "step_per_episode": 4,
    }
    base = {"type": "linear", "weights": (0.1 * np.eye(3, 5)).tolist(), "bias": [0.3, 0, -0.3]}
    found = bg.evaluate(make(env, 5000, targets={"t": {"type": "greedy", "base": base}}))
    assert found["estimator"].tolist() == list(NAMES)
    assert found["estimate"][4] == pytest.approx(found["true_value"][0], abs=0.01)
    assert abs(found["true_value"][0] - found["behavior_value"][0]) > 0.1
    assert "deterministic" in found.attrs["notes"][0]


def test_weights_that_miss_the_target_get_a_note(make):
    dataset = make("Graph-v0", 200, behavior=odds(1 - 1e-9), targets={"t": "uniform"})
    assert dataset.manifest["summary"]["mean_weight"]["t"] == pytest.approx(1 / 16)
    assert "average far from 1" in bg.evaluate(dataset).attrs["notes"][0]


def test_a_deterministic_behaviour_covers_itself_alone(make):
    dataset = make(
        "BasicEnv", behavior="greedy", targets={"same": "greedy", "other": TRUNCATED}, truth=QUICK
    )
    assert [one["covered"] for one in dataset.manifest["coverage"].values()] == [True, False]


def test_off_tables_mis_needs_no_model_and_gives_the_same_alone(make, monkeypatch):
    dataset = make("BasicEnv-discrete-v0", 200, targets={"t": "uniform"})
    among_all = bg.evaluate(dataset).query("estimator == 'mis'").reset_index(drop=True)
    monkeypatch.delattr("basicgym_cli.ope.models.choice.Models.fit")
    assert bg.evaluate(dataset, "mis").equals(among_all)
    assert among_all.why_no_interval[0] == "pooling nearby observations biases marginal weights"
