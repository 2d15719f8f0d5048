import gymnasium
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import basicgym_cli as bg
from basicgym_cli.core.errors import UsageError
from basicgym_cli.ope.bandwidth import slope
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimators.contract import Needs
from basicgym_cli.ope.estimators.magic import best_blend
from basicgym_cli.ope.intervals import Estimate
from basicgym_cli.ope.propensity import estimated_pscores
from basicgym_cli.ope.support import Evidence, supported
from basicgym_cli.ope.weights import Kernel
from support import EPSILON, TRUNCATED

QUICK = {"episodes": 2}


def odds(p):
    return {"type": "categorical", "probs": [p, 1 - p]}


def by_name(dataset, *names, **options):
    return bg.evaluate(dataset, names, **options).set_index("estimator")


def marginal_by_hand(rows, sources):
    """m_t of every row, from the episodes in `sources` alone."""
    frame = pd.DataFrame({key: rows[key].ravel() for key in ("episode", "step", "obs")})
    weights, found = np.ones(len(sources)), np.zeros(len(frame))
    for _, now in frame.groupby("step"):
        arrived = pd.Series(weights[now["episode"]], now.index)
        means = arrived.where(sources[now["episode"]]).groupby(now["obs"]).transform("mean")
        ratios = (rows["pscore_t"] / rows["pscore"])[now.index]
        weights[now["episode"]] = means.fillna(arrived) * ratios
        weights /= weights[sources].mean()
        found[now.index] = weights[now["episode"]]
    return found


@pytest.mark.parametrize("seed", range(2))
def test_mis_and_drl_equal_their_formulas(make, seed):
    config = {"seed": seed, "gamma": 0.9, "max_steps": 12, "behavior": {**EPSILON, "epsilon": 0.6}}
    dataset = make("FrozenLake-v1", 200, targets={"t": EPSILON}, **config)
    rows, fitted, found = dataset.to_numpy(), dataset.fitted("t"), by_name(dataset, "mis", "drl")
    m, discount = marginal_by_hand(rows, np.ones(200, bool)), 0.9 ** rows["step"]
    assert rows["reward"].any()
    np.testing.assert_allclose(fitted.ratio, m)
    assert found["estimate"]["mis"] == pytest.approx((discount * m * rows["reward"]).sum() / 200)
    for k in range(10):
        own = rows["episode"] % 10 == k
        m[own] = marginal_by_hand(rows, np.arange(200) % 10 != k)[own]
    before = np.where(rows["step"], np.roll(m, 1), 1)
    terms = discount * (m * (rows["reward"] - fitted.q) + before * fitted.v)
    assert found["estimate"]["drl"] == pytest.approx(terms.sum() / 200)


def test_at_horizon_100_marginal_weights_beat_per_decision_ones(make):
    env = {"id": "Graph-v0", "horizon": 100, "slip": 0.25}
    config = {"gamma": 0.98, "behavior": odds(0.6), "targets": {"t": odds(0.8)}}
    found = bg.evaluate(make(env, 256, **config, sweep={"seed": list(range(10))}))
    errors = (found["estimate"] - found["true_value"]).pow(2).groupby(found["estimator"]).mean()
    assert (errors[["mis", "drl", "magic"]] ** 0.5 < errors["pdis"] ** 0.5 / 4).all()


@given(st.integers(0, 1000), st.integers(1, 8))
def test_magics_blend_is_the_best_on_the_simplex(seed, size):
    errors = np.random.default_rng(seed).normal(0.5, 1, (6, size))
    best = optimize.minimize(
        lambda x: np.square(errors @ x).sum(),
        np.full(size, 1 / size),
        bounds=[(0, 1)] * size,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
    )
    x = best_blend(errors)
    assert x.min() >= 0 and x.sum() == pytest.approx(1)
    assert np.square(errors @ x).sum() <= best.fun + 1e-6


def test_magic_leaves_a_wrong_model_for_the_weights(make):
    env = {"id": "Graph-v0", "horizon": 3, "groups": 1}
    found = by_name(make(env, 5000, targets={"t": odds(0.9)}), "dm", "magic")
    errors = (found["estimate"] - found["true_value"]).abs()
    assert errors["magic"] < errors["dm"] / 4
    assert (found["ci_low"] < found["true_value"]).all()
    assert (found["true_value"] < found["ci_high"]).all()


def test_slope_stops_before_the_first_estimate_that_disagrees():
    assert slope([0, 0.5, 1, 3], [2, 1, 0.5, 0.2]) == 2
    assert slope([0, 3.8], [2, 1]) == 1
    assert slope([0, 4], [2, 1]) == 0


def test_kernel_weights_against_scipy_and_the_truth(make):
    env = {"id": "BasicEnv", "step_per_episode": 1, "action_dim": 1}
    base = {"type": "linear", "weights": [[0.1, 0, 0, 0, 0]], "bias": [0.6]}
    dataset = make(env, 4000, targets={"t": {"type": "greedy", "base": base}})
    rows = dataset.to_numpy()
    center, action = (rows[name][:, 0].astype(float) for name in ("center_t", "action"))
    law = stats.truncnorm((-1 - center) / 0.3, (1 - center) / 0.3, center, 0.3)
    logs = Kernel("t", np.array([0.3]))(Episodes(dataset))
    np.testing.assert_allclose(logs, law.logpdf(action), atol=1e-5)
    found = by_name(dataset, "snpdis").iloc[0]
    gap = abs(found["true_value"] - found["behavior_value"])
    assert abs(found["estimate"] - found["true_value"]) < gap / 5
    assert pd.isna(found["ci_low"])


@pytest.mark.parametrize(
    ("env", "behavior", "count"),
    [
        ({"id": "Taxi-v3", "action_mask": True}, "uniform", 300),
        ("CartPole-v1", {**EPSILON, "epsilon": 0.7}, 60),
        ({"id": "BasicEnv", "action_dim": 1}, {"type": "gaussian", "sigma": 0.4}, 150),
    ],
)
def test_estimated_pscores_are_near_the_true_ones(make, env, behavior, count):
    logged = Episodes(make(env, count, behavior=behavior))
    errors = estimated_pscores(logged)(logged) - np.log(logged.pscore)
    assert np.abs(errors).mean() < 0.15


def test_estimated_pscores_replace_the_stored_ones(make):
    dataset = make({"id": "Graph-v0", "horizon": 2}, 100, targets={"t": odds(0.8)})
    # With the actions' own shares, each action gets exactly the target's weight.
    found = by_name(dataset, "pdis", pscore="estimated").iloc[0]
    assert found["estimate"] == pytest.approx(found["true_value"])
    assert by_name(dataset, "pdis")["estimate"]["pdis"] != pytest.approx(found["true_value"])
    with pytest.raises(UsageError, match="estimated"):
        bg.evaluate(dataset, pscore="estimate")


def test_uncovered_weights_are_given_on_request_without_intervals(make):
    dataset = make("Graph-v0", behavior=odds(1), targets={"t": odds(0.5)})
    assert by_name(dataset).index.tolist() == ["dm"]
    found = by_name(dataset, allow_uncovered=True)
    assert found["estimate"]["tis"] == pytest.approx(4 / 16)
    assert len(found) == 10 and found["ci_low"].isna().all()


def test_heavy_weights_lose_their_intervals_on_the_rows_that_are_used(make):
    env = {"id": "Graph-v0", "horizon": 30}
    dataset = make(env, 400, behavior=odds(0.4), targets={"t": odds(0.8)}).select(range(50))
    rows, found = dataset.to_numpy(), bg.evaluate(dataset, ["pdis"])
    w = (rows["pscore_t"] / rows["pscore"]).reshape(50, 30).prod(axis=1)
    assert found["effective_sample_size"][0] == pytest.approx(w.sum() ** 2 / (w @ w))
    assert found["ci_low"].isna().all()
    assert "too few effective episodes" in found.attrs["notes"][0]
    assert bg.evaluate(dataset, ["pdis"], intervals="all")["ci_low"].notna().all()


def test_an_interval_is_kept_stretched_or_withheld():
    own, dr, dm = Estimate(5, 4, 6), Estimate(1, 0, 2), Estimate(8, 7, 9)
    both, model = Needs.WEIGHTS | Needs.MODEL, Needs.MODEL | Needs.MARKOV
    assert supported(own, both, Evidence(None, None, "wrong", dr, dm)) == own
    assert supported(own, both, Evidence("heavy", None, None, dr, dm)) == Estimate(5, 4, 9)
    assert supported(own, model, Evidence(None, None, None, dr, own)) == Estimate(5, 0, 6)
    for needs, doubt in ((both, "wrong"), (Needs.WEIGHTS, None)):
        found = supported(own, needs, Evidence("heavy", None, doubt, dr, dm))
        assert found == Estimate(5, why_no_interval="heavy")


def test_a_target_with_memory_keeps_the_plain_weights(make):
    target = {"type": "mixture", "of": {"a": TRUNCATED, "b": "uniform"}}
    found = bg.evaluate(make("BasicEnv", targets={"t": target}, truth=QUICK))
    assert found["estimator"].tolist() == ["tis", "pdis", "sntis", "snpdis"]
    assert "no dm, mis, drl, magic, because it has memory" in found.attrs["notes"][0]


def test_hidden_state_leaves_the_model_without_an_interval(make):
    target = {**TRUNCATED, "sigma": 0.1}
    dataset = make("BasicEnv", 100, hide=[0], targets={"t": target}, truth=QUICK)
    found = bg.evaluate(dataset, ["dm"])
    assert found["ci_low"].isna().all()
    assert "hidden" in found.attrs["notes"][0]


class ShiftingMask(gymnasium.Env):
    """Action 0 is always legal, and each of the others a third of the time."""

    observation_space, action_space = (
        gymnasium.spaces.Box(-9, 9, (3,)),
        gymnasium.spaces.Discrete(4),
    )

    def _look(self):
        mask = np.append(True, self.np_random.random(3) < 1 / 3)
        return self.np_random.normal(size=3).astype(np.float32), {"action_mask": mask}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self._look()

    def step(self, action):
        obs, info = self._look()
        return obs, 1.0, False, False, info


def test_estimated_pscores_do_not_count_illegal_rows_against_an_action(make):
    behavior = {"type": "categorical", "probs": [0.1, 0.2, 0.3, 0.4]}
    env = {"class": ShiftingMask, "action_mask": True}
    logged = Episodes(make(env, 400, max_steps=5, behavior=behavior))
    errors = estimated_pscores(logged)(logged) - np.log(logged.pscore)
    assert np.abs(errors).mean() < 0.05
