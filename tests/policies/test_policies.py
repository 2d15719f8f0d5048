"""Each pscore is recomputed from its row, and the actions are tested against it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import basicgym_cli as bg
from support import LINEAR, ref

SIGMAS = [1e-3, 0.05, 0.5, 3, 1e3]
WEIGHTS = np.random.default_rng(0).normal(size=(4, 5))
SCORER = {"type": "linear", "weights": WEIGHTS.tolist(), "bias": [0.1, 0, 0, -0.2]}
FOUR_ACTIONS = {"id": "BasicEnv-discrete-v0", "n_actions": 4}


def scores(rows):
    return rows["obs"].astype(float) @ WEIGHTS.T + SCORER["bias"]


def around(*center):
    return {"type": "linear", "weights": [[0] * 5] * len(center), "bias": list(center)}


def truncated(center, sigma):
    return stats.truncnorm((-1 - center) / sigma, (1 - center) / sigma, center, sigma)


def assert_drawn_from(rows, probs):
    action = rows["action"]
    np.testing.assert_allclose(rows["pscore"], probs[np.arange(len(action)), action], rtol=1e-12)
    # The randomised probability integral transform is uniform only if each row follows its own.
    jitter = np.random.default_rng(0).random(len(action)) * rows["pscore"]
    transformed = probs.cumsum(axis=1)[np.arange(len(action)), action] - jitter
    assert stats.kstest(transformed, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("sigma", SIGMAS)
def test_truncated_gaussian(make, sigma):
    center = np.array([-1, 0.25, 1])  # two are on a bound
    behavior = {"type": "truncated_gaussian", "sigma": sigma, "base": around(*center.tolist())}
    rows = make("BasicEnv", 2000, behavior=behavior).to_numpy()
    law, action = truncated(center, sigma), rows["action"].astype(float)
    np.testing.assert_allclose(rows["pscore"], law.pdf(action).prod(axis=1), rtol=1e-9)
    assert stats.kstest(law.cdf(action), "uniform").pvalue.min() > 1e-3


@pytest.mark.parametrize("sigma", SIGMAS)
def test_gaussian_logs_the_sample_and_executes_its_clip(make, sigma):
    env = {"id": "BasicEnv", "RewardFunction": ref("worlds:FirstComponent")}
    behavior = {"type": "gaussian", "sigma": sigma, "base": around(1, 0.25, -1)}
    rows = make(env, 1000, behavior=behavior).to_numpy()
    law, action = stats.norm([1, 0.25, -1], sigma), rows["action"].astype(float)
    np.testing.assert_allclose(rows["pscore"], law.pdf(action).prod(axis=1), rtol=1e-9)
    assert stats.kstest(law.cdf(action), "uniform").pvalue.min() > 1e-3
    np.testing.assert_array_equal(rows["reward"], action[:, 0].clip(-1, 1))


@given(st.lists(st.floats(1e-3, 1e3), min_size=3, max_size=3), st.integers(0, 1000))
def test_densities_of_the_behaviour_and_a_target_follow_from_the_row(make, sigma, seed):
    behavior = {"type": "truncated_gaussian", "sigma": sigma, "base": {**LINEAR, "seed": seed}}
    targets = {"same": behavior, "wide": {"type": "gaussian", "sigma": 2, "base": LINEAR}}
    rows = make("BasicEnv", 5, behavior=behavior, targets=targets, truth={"episodes": 2}).to_numpy()
    weights = np.random.RandomState(seed).standard_normal((3, 5)) / np.sqrt(5)
    np.testing.assert_allclose(rows["center_same"], (rows["obs"] @ weights.T).clip(-1, 1), 0, 1e-6)
    action = rows["action"].astype(float)
    law = truncated(rows["center_same"].astype(float), np.array(sigma))
    np.testing.assert_allclose(rows["pscore"], law.pdf(action).prod(axis=1), rtol=1e-9)
    wide = stats.norm(rows["center_wide"].astype(float), 2).pdf(action).prod(axis=1)
    np.testing.assert_allclose(rows["pscore_wide"], wide, rtol=1e-12)


def test_uniform_on_a_box(make):
    rows = make("Pendulum-v1").to_numpy()
    assert set(rows["pscore"]) == {0.25}
    assert stats.kstest(rows["action"][:, 0], stats.uniform(-2, 4).cdf).pvalue > 1e-3


def test_a_deterministic_continuous_policy_has_null_pscores(make):
    dataset = make("BasicEnv", behavior={"type": "greedy", "base": around(0.5, 3, -3)})
    assert dataset.to_arrow()["pscore"].null_count == 500
    assert (dataset.to_numpy()["action"] == [0.5, 1, -1]).all()


@pytest.mark.parametrize(
    ("policy", "law"),
    [
        ("uniform", lambda s: np.full(s.shape, 0.25)),
        (
            {"type": "categorical", "probs": [0.5, 0, 0.4, 0.1]},
            lambda s: 0 * s + [0.5, 0, 0.4, 0.1],
        ),
        ({"type": "greedy", "base": SCORER}, lambda s: np.eye(4)[s.argmax(1)]),
        (
            {"type": "epsilon_greedy", "epsilon": 0.4, "base": SCORER},
            lambda s: 0.1 + 0.6 * np.eye(4)[s.argmax(1)],
        ),
        ({"type": "softmax", "tau": 0.7, "base": SCORER}, lambda s: special.softmax(s / 0.7, 1)),
        ({"type": "softmax", "tau": 1e-9, "base": SCORER}, lambda s: np.eye(4)[s.argmax(1)]),
    ],
)
def test_discrete_policies(make, policy, law):
    config = {"behavior": policy, "targets": {"same": policy}, "truth": {"episodes": 2}}
    rows = make(FOUR_ACTIONS, 3000, **config).to_numpy()
    assert_drawn_from(rows, law(scores(rows)))
    np.testing.assert_allclose(rows["probs_same"], law(scores(rows)), rtol=1e-12)


@pytest.mark.parametrize("n_actions", [33, 1000])
def test_softmax_over_many_actions(make, n_actions):
    env = {"id": "BasicEnv-discrete-v0", "n_actions": n_actions}
    rows = make(env, 500, behavior={"type": "softmax", "tau": 0.3, "base": LINEAR}).to_numpy()
    weights = np.random.RandomState(1).standard_normal((n_actions, 5)).astype(np.float32)
    logits = rows["obs"].astype(float) @ weights.T.astype(float) / np.sqrt(5)
    assert_drawn_from(rows, special.softmax(logits / 0.3, axis=1))


def test_ties_go_to_the_lowest_index(make):
    rows = make(FOUR_ACTIONS, behavior={"type": "greedy", "base": around(0, 1, 1, 0)}).to_numpy()
    assert set(rows["action"]) == {1}


def test_a_discrete_observation_reaches_linear_one_hot(make):
    base = {"type": "linear", "weights": [[1, 0, 0, 0], [0, 1, 1, 0]]}
    rows = make({"id": "Graph-v0", "horizon": 2}, behavior={"type": "greedy", "base": base})
    assert rows.to_numpy()["action"].tolist() == [0, 1] * 50


def test_a_python_policy(make):
    behavior = {"type": "python", "class": ref("policies:lean")}
    rows = make("CartPole-v1", 100, behavior=behavior).to_numpy()
    right = special.expit(10 * rows["obs"][:, 2].astype(float))
    assert_drawn_from(rows, np.stack([1 - right, right], axis=1))


def test_a_python_base_cannot_change_the_log(make):
    base = {"type": "python", "class": ref("policies:Scaled"), "args": {"factor": 2, "size": 3}}
    rows = make("BasicEnv", behavior={"type": "greedy", "base": base}).to_numpy()
    np.testing.assert_array_equal(rows["action"], (2 * rows["obs"][:, :3]).clip(-1, 1))
    np.testing.assert_allclose(np.linalg.norm(rows["obs"], axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize(
    ("row", "cause"),
    [([0.5, 0.6], "sum to 1.1"), ([1.5, -0.5], "negative"), ([1], "shape"), (["nan", 1], "NaN")],
)
def test_bad_probabilities_stop_the_run(make, row, cause):
    behavior = {"type": "python", "class": ref("policies:fixed"), "args": {"row": row}}
    with pytest.raises(bg.UserCodeError, match=f"fixed.*{cause}.*episode 0, step 0"):
        make("CartPole-v1", behavior=behavior)


@pytest.mark.parametrize(("sigma", "cause"), [(1e-4, "overflows"), (1e6, "rounds to zero")])
def test_a_behaviours_pscore_must_fit_a_float(make, sigma, cause):
    with pytest.raises(bg.BasicGymError, match=cause):
        make({"id": "BasicEnv", "action_dim": 200}, behavior={"type": "gaussian", "sigma": sigma})


def test_a_targets_pscore_may_be_zero(make):
    targets = {"narrow": {"type": "truncated_gaussian", "sigma": 1e-3}}
    rows = make("BasicEnv", targets=targets, truth={"episodes": 2}).to_numpy()
    assert (rows["pscore_narrow"] == 0).any()


@pytest.mark.parametrize(
    ("policy", "law"),
    [
        ({"type": "epsilon_greedy", "epsilon": 0.3}, [0, 0.1, 0.8, 0.1]),
        ({"type": "epsilon_greedy", "epsilon": 1}, [0, 1 / 3, 1 / 3, 1 / 3]),
        ({"type": "softmax", "tau": 1}, special.softmax([-np.inf, 0, 1, 0])),
    ],
)
def test_an_action_with_a_score_of_minus_infinity_is_never_taken(make, policy, law):
    base = {"type": "python", "class": ref("policies:fixed"), "args": {"row": ["-inf", 0, 1, 0]}}
    config = {"targets": {"any": "uniform"}, "truth": {"episodes": 2}}
    dataset = make(FOUR_ACTIONS, 500, behavior={**policy, "base": base}, **config)
    rows = dataset.to_numpy()
    assert_drawn_from(rows, np.tile(law, (len(rows["step"]), 1)))
    assert not dataset.manifest["coverage"]["any"]["covered"]


def test_one_action_that_is_not_masked_has_pscore_one(make):
    base = {"type": "python", "class": ref("policies:fixed"), "args": {"row": ["-inf", 1]}}
    rows = make("CartPole-v1", behavior={"type": "epsilon_greedy", "epsilon": 0.3, "base": base})
    assert set(rows.to_numpy()["action"]) == set(rows.to_numpy()["pscore"]) == {1}


@pytest.mark.parametrize(("short", "long"), [("random", "uniform"), ("Expert", "greedy")])
def test_short_names_stand_for_policies(make, short, long):
    assert make("Graph-v0", behavior=short).manifest == make("Graph-v0", behavior=long).manifest


def test_a_base_in_the_place_of_a_policy_gets_a_hint(make):
    with pytest.raises(bg.ConfigError, match=r"linear is a base: write \{type: greedy, base"):
        make("Graph-v0", behavior=LINEAR)


@pytest.mark.parametrize("key", [{"base": {"type": "linear", "seed": 1}}, {"epsilon": 0.1}])
def test_the_expert_takes_no_keys(make, key):
    with pytest.raises(bg.ConfigError, match="`expert` takes no keys"):
        make("CartPole-v1", behavior={"type": "expert", **key})
