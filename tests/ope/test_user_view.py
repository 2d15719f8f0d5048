"""A user's estimator works under the same options as ours."""

import numpy as np
import pytest

import basicgym_cli as bg
from support import EPSILON


def my_pdis(dataset, target):
    total = 0.0
    for episode in dataset:
        weights = (episode[f"pscore_{target}"] / episode.pscore).cumprod()
        total += (dataset.metadata.gamma**episode.step * weights * episode.reward).sum()
    return total / len(dataset)


def my_mis(dataset, target):
    rows = dataset.to_numpy()
    paid = dataset.metadata.gamma ** rows["step"] * rows["reward"]
    return dataset.fitted(target).ratio @ paid / len(dataset)


def estimates(dataset, **options):
    found = bg.evaluate(dataset, ["pdis", "mis", my_pdis, my_mis], **options)
    return dict(zip(found["estimator"], found["estimate"], strict=True))


def assert_like_ours(found):
    assert found["my_pdis"] == pytest.approx(found["pdis"])
    assert found["my_mis"] == pytest.approx(found["mis"])


def test_estimated_pscores_hide_the_true_ones_of_a_confounded_log(make):
    dataset = make("Sepsis-v0", hide=[0, 4], behavior=EPSILON, targets={"t": "uniform"})
    some = dataset.select(slice(None, None, 2))
    logged, estimated = estimates(some), estimates(some, pscore="estimated")
    assert_like_ours(logged)
    assert_like_ours(estimated)
    assert logged["pdis"] != pytest.approx(estimated["pdis"])


def test_it_runs_on_real_logs_without_pscores(make, tmp_path):
    frame = make("Graph-v0").to_pandas().drop(columns="pscore")
    logs = bg.from_pandas(frame, tmp_path / "real", n_actions=2)
    eager = {"type": "categorical", "probs": [0.2, 0.8]}
    assert_like_ours(estimates(logs, targets={"t": eager}, pscore="estimated"))
    assert np.isnan(logs.to_numpy()["pscore"]).all()


def test_it_may_weigh_an_uncovered_target(make):
    dataset = make("Graph-v0", behavior="greedy", targets={"t": EPSILON})
    assert_like_ours(estimates(dataset, allow_uncovered=True))


def test_the_oracle_stays_exact_beside_estimated_pscores(make):
    dataset, seen = make("Graph-v0", targets={"t": EPSILON}), []

    def asking(view, target):
        seen.append(view.oracle(target).ratio)
        return 0.0

    bg.evaluate(dataset, ["pdis", asking], pscore="estimated")
    np.testing.assert_array_equal(seen[0], dataset.oracle("t").ratio)
