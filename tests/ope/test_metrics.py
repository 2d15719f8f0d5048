"""Scores that are fair to the estimators, and the tables that hold them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import basicgym_cli as bg
from basicgym_cli.ope import metrics
from support import EPSILON, TRUNCATED, ref, returns, run, run_json


def odds(p):
    return {"type": "categorical", "probs": [p, 1 - p]}


def frame(estimates, half, truth, stderr=0.0, **columns):
    rows = {"dataset": [f"seed-{i}" for i in range(len(estimates))], "estimate": estimates}
    ends = {"ci_low": estimates - half, "ci_high": estimates + half}
    fixed = {"target": "t", "estimator": "e", "true_value": truth, "true_stderr": stderr}
    return pd.DataFrame(rows | ends | fixed | columns)


def test_selection_metrics():
    guessed, true = np.array([5.0, 4, 4, 1]), np.array([2.0, 6, 7, 9])
    spearman = stats.spearmanr(guessed, true)[0]
    assert metrics.rank_correlation(guessed, true) == pytest.approx(spearman)
    assert [metrics.regret(guessed, true, k) for k in (1, 2, 4)] == [7, 3, 0]
    assert metrics.sharpe_ratio(guessed, true, 3, 3) == pytest.approx(4 / np.sqrt(7))
    assert metrics.sharpe_ratio(guessed, true, 8, 3) == 0


def test_standard_errors_against_scipy():
    estimates = np.random.default_rng(0).normal(2.3, 1, 400)
    found = bg.metrics(frame(estimates, 1.5, 2.0)).iloc[0]
    errors = estimates - 2

    def rmse(sample):
        return np.sqrt(np.mean(sample**2))

    assert (found.bias, found.rmse) == pytest.approx((errors.mean(), rmse(errors)))
    assert found.bias_stderr == pytest.approx(stats.sem(errors))
    assert found.coverage == (abs(errors) <= 1.5).mean()
    assert found.coverage_stderr == pytest.approx(stats.sem(abs(errors) <= 1.5))
    resampled = stats.bootstrap([errors], rmse, method="basic", n_resamples=2000, rng=0)
    assert found.rmse_stderr == pytest.approx(resampled.standard_error, rel=0.05)


def test_a_correct_estimator_is_not_blamed_for_the_truths_error():
    rng = np.random.default_rng(1)
    runs = [frame(rng.normal(0, 1, 10), 1.96, rng.normal(0, 2), 2.0, run=i) for i in range(400)]
    found = bg.metrics(pd.concat(runs), by="run")
    assert found.coverage.mean() == pytest.approx(0.95, abs=0.02)
    assert (abs(found.bias) < 1.96 * found.bias_stderr).mean() == pytest.approx(0.95, abs=0.03)
    assert bg.metrics(pd.concat(runs)).net_rmse[0] == pytest.approx(1, abs=0.3)


def test_pooled_rows_share_their_targets(make):
    targets = {"a": TRUNCATED, "b": "uniform", "loose": {**TRUNCATED, "type": "gaussian"}}
    dataset = make(
        {"id": "BasicEnv", "step_per_episode": 2}, targets=targets, truth={"episodes": 99}
    )
    found = bg.evaluate(dataset, ["pdis", "dm"]).attrs
    assert [(row["n"], row["scored_targets"]) for row in found["metrics"]] == [(2, ["a", "b"])] * 2
    assert [row["target"] for row in found["target_metrics"]] == ["a", "a", "b", "b", "loose"]
    assert "leave out loose" in found["notes"][-1]


def test_each_target_has_its_row_in_text_json_csv_and_python(make):
    sweep = {"seed": "0..3", "behavior": [odds(0.5), odds(0.6)], "gamma": [1, 0.9]}
    suite = make("Graph-v0", targets={"up": odds(0.7), "down": odds(0.3)}, sweep=sweep)
    chosen = ["--estimator", "pdis", "--estimator", ref("policies:mean_return")]
    printed = run_json("evaluate", suite.path, *chosen, "--csv", "out/rows.csv")
    rows = pd.read_csv("out/rows.csv")
    assert rows["estimate"].tolist() == pytest.approx(
        [row["estimate"] for row in printed["estimates"]]
    )
    by_target = bg.metrics(rows, by=["target"])
    assert by_target["bias"].tolist() == pytest.approx(
        [row["bias"] for row in printed["target_metrics"]]
    )
    assert len(by_target) == 4 * 2 * 2
    assert printed["target_metrics"][0]["behavior"] == odds(0.5)
    naive = by_target.query("estimator == 'mean_return' and gamma == 1").iloc[:2]
    assert naive["bias"].tolist() == pytest.approx([-1.6, 1.6], abs=0.5)
    assert bg.metrics(rows, by=["gamma", "target"])["n"].tolist() == [8] * 8
    text = run("evaluate", suite.path, *chosen, "--csv", "out/rows.csv").stdout
    assert f"{naive['bias'].iloc[0]:.4g} ({naive['bias_stderr'].iloc[0]:.2g})" in text


def test_a_csv_does_not_replace_another_file(make, tmp_path):
    (tmp_path / "mine.csv").write_text("a,b\n1,2\n")
    run("evaluate", make("Graph-v0", targets={"t": EPSILON}).path, "--csv", "mine.csv", code=2)
    assert (tmp_path / "mine.csv").read_text() == "a,b\n1,2\n"


def test_selections_of_one_dataset_are_told_apart(make):
    dataset = make("Graph-v0", 90, targets={"t": odds(0.6)})
    parts = [dataset.select(range(30)), dataset.select(range(30, 60)), dataset]
    found = bg.evaluate(parts, ["pdis"])
    assert found["dataset"].nunique() == 3
    assert bg.metrics(found)["n"].tolist() == [2, 1]


def test_a_users_estimator_is_scored_beside_ours(make):
    dataset = make("Graph-v0", targets={"t": odds(0.8)})
    own = {
        "dr": lambda dataset, target: returns(dataset.to_numpy()).mean(),
        "unsure": lambda dataset, target: np.nan,
        "wide": lambda dataset, target: (2, 1, 3),
        "narrow": lambda dataset, target: np.array([2, 1.9, 2.1]),
        "shy": lambda dataset, target: (2, None, None),
    }
    found = bg.evaluate(dataset, own)
    scores = bg.metrics(found).set_index("estimator")
    assert scores.bias["my_dr"] == pytest.approx(returns(dataset.to_numpy()).mean() - 2.4)
    assert scores.coverage[["wide", "narrow", "shy"]].fillna(-1).tolist() == [1, 0, -1]
    assert "dr" in scores.index and "unsure" not in scores.index
    assert any("unsure is left out" in note for note in found.attrs["notes"])
    with pytest.raises(bg.UserCodeError, match=r"not \(estimate, low, high\)"):
        bg.evaluate(dataset, ["pdis", lambda dataset, target: (2, 3, 1)])


def test_evaluate_takes_a_list_of_paths_and_names_what_it_cannot_take(make):
    datasets = [make("Graph-v0", targets={"t": "uniform"}, gamma=gamma) for gamma in (1, 0.5)]
    by_path = bg.evaluate([dataset.path for dataset in datasets], "pdis")
    assert by_path.equals(bg.evaluate(datasets, "pdis")) and by_path["setting"].nunique() == 2
    with pytest.raises(bg.UsageError, match="not DataFrame"):
        bg.evaluate(datasets[0].to_pandas())
    for use in (bg.evaluate, bg.Dataset.to_scope_rl, bg.Dataset.with_targets):
        with pytest.raises(bg.UsageError, match="holds no episode"):
            use(datasets[0].select([]))
