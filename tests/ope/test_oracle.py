"""What a new estimator is given: exact values on tables, and the policies themselves."""

import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from support import EPSILON, LINEAR, TRUNCATED, returns, user_env

BLURRED = {"type": "softmax", "tau": 1, "base": LINEAR}


def doubly_robust(dataset, target):
    """Each episode's estimate, with the oracle's Q."""
    rows, oracle, gamma = dataset.to_numpy(), dataset.oracle(target), dataset.metadata.gamma
    starts = np.flatnonzero(rows["step"] == 0)
    ratios = np.split(rows[f"pscore_{target}"] / rows["pscore"], starts[1:])
    weights = np.concatenate([ratio.cumprod() for ratio in ratios])
    later = np.where(np.roll(rows["step"], -1) > 0, np.roll(oracle.v, -1), 0)
    surprise = rows["reward"] + gamma * later - oracle.q
    return oracle.v[starts] + np.add.reduceat(gamma ** rows["step"] * weights * surprise, starts)


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ({"id": "Graph-v0", "horizon": 9}, {"gamma": 0.9}),
        ({"id": "Graph-v0", "horizon": 9, "groups": 2}, {"max_steps": 6}),
        ({"id": "FrozenLake-v1", "is_slippery": False}, {"gamma": 0.95, "max_steps": 9}),
        ("Graph-MC-v0", {"gamma": 0.99, "max_steps": 100_000, "behavior": EPSILON}),
    ],
)
def test_with_the_oracles_q_dr_has_no_variance_on_a_deterministic_table(make, env, config):
    dataset = make(env, 300, targets={"t": {**EPSILON, "epsilon": 0.4}}, **config)
    truth = dataset.metadata.true_values["t"].value
    np.testing.assert_allclose(doubly_robust(dataset, "t"), truth, rtol=1e-9)


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ({"id": "Graph-v0", "horizon": 60, "slip": 0.1}, {}),
        ("Racetrack-v0", {"max_steps": 25}),
        ("Sepsis-v0", {"hide": [0, 4]}),
    ],
)
def test_the_oracles_ratios_give_an_unbiased_mis(make, env, config):
    behavior, targets = {**EPSILON, "epsilon": 0.5}, {"t": {**EPSILON, "epsilon": 0.35}}
    dataset = make(env, 20_000, gamma=0.97, behavior=behavior, targets=targets, **config)
    rows, oracle = dataset.to_numpy(), dataset.oracle("t")
    each = returns(rows | {"reward": oracle.ratio * rows["reward"]}, 0.97)
    truths, margin = dataset.metadata.true_values, 3.5 * stats.sem(each)
    assert each.mean() == pytest.approx(truths["t"].value, abs=margin)
    assert abs(truths["t"].value - truths["behavior"].value) > 2 * margin
    starts = oracle.v[rows["step"] == 0]
    assert starts.mean() == pytest.approx(truths["t"].value, abs=4 * stats.sem(starts) + 1e-9)


def test_graphs_ratio_has_its_closed_form_on_a_selection(make):
    dataset = make({"id": "Graph-v0", "horizon": 5}).select([3, 20, 41])
    dataset = dataset.with_targets({"t": {"type": "categorical", "probs": [0.8, 0.2]}})
    rows = dataset.to_numpy()
    own = (rows["pscore_t"] / 0.5).reshape(3, 5)  # a state tells the last action, and no more
    expected = own * np.column_stack([np.ones(3), own[:, :-1]])
    np.testing.assert_allclose(dataset.oracle("t").ratio, expected.ravel())
    np.testing.assert_allclose(dataset.oracle("behavior").ratio, 1)


def test_the_oracle_refuses_what_is_no_table_or_has_a_memory(make):
    with pytest.raises(bg.UsageError, match="needs an env that is a table"):
        make("CartPole-v1").oracle("behavior")
    mixture = {"type": "mixture", "of": {"a": "uniform", "b": "greedy"}}
    oracle = make("Graph-v0", behavior=mixture, targets={"t": "greedy"}).oracle("t")
    assert oracle.v[0] == 4
    with pytest.raises(bg.UsageError, match="behavior has a memory"):
        _ = oracle.ratio


@pytest.mark.parametrize(
    ("env", "config", "target"),
    [
        ("Racetrack-v0", {"max_steps": 9}, EPSILON),
        ("Blackjack-v1", {}, BLURRED),
        ("Sepsis-v0", {"hide": [0]}, BLURRED),
        (user_env("Words"), {}, BLURRED),
        ("BasicEnv", {}, TRUNCATED),
    ],
)
def test_a_policy_gives_the_stored_columns(make, env, config, target):
    dataset = make(env, targets={"t": target}, truth={"episodes": 2}, **config)
    rows, policy = dataset.to_numpy(), bg.load(dataset.path).policy("t")
    obs = rows.get("obs", rows)
    np.testing.assert_allclose(np.exp(policy.log_prob(obs, rows["action"])), rows["pscore_t"])
    assert policy.sample(obs, 0).shape == rows["action"].shape
    if dataset.actions.discrete:
        np.testing.assert_array_equal(policy.probs(obs), rows["probs_t"])


def test_a_policy_samples_its_distribution_at_any_observation(make):
    policy = make("Graph-v0", behavior=EPSILON).policy("behavior")
    assert policy.probs(3).tolist() == pytest.approx([0.85, 0.15])
    drawn = policy.sample(np.full((100, 200), 3), seed=1)
    assert drawn.mean() == pytest.approx(0.15, abs=0.01)
    np.testing.assert_array_equal(drawn, policy.sample(np.full((100, 200), 3), seed=1))
    assert policy.probs([]).shape == (0, 2)
    for bad in (8, -1, 0.5):
        with pytest.raises(bg.UsageError, match="whole numbers from 0 to 7"):
            policy.probs([bad])
    with pytest.raises(bg.UsageError, match="an action from 0 to 1"):
        policy.log_prob([1], [2])


def test_the_action_context_is_the_envs(make):
    context = [[0.5, 1], [2, -1], [0, 3]]
    env = {"id": "BasicEnv-discrete-v0", "n_actions": 3, "action_dim": 2}
    assert make(env | {"action_context": context}).manifest["action_context"] == context
    drawn = make(env)
    again = make(env | {"action_context": drawn.action_context})
    assert again.manifest["digest"] == drawn.manifest["digest"]


def test_an_estimator_sees_no_truth_unless_it_asks_for_the_oracle(make):
    def prying(dataset, target):
        for view in (dataset, dataset.select([0, 1]), dataset.with_targets({"u": "greedy"})):
            assert not view.manifest.get("true_values") and not view.metadata.true_values
            assert view.metadata.references is view.metadata.summary.score is None
        assert dataset.policy(target).probs(0)[0] == pytest.approx(0.85)
        return dataset.oracle(target).v[0]

    dataset = make("Graph-v0", references=True)
    found = bg.evaluate(dataset, ["pdis", prying], targets={"t": EPSILON})
    assert found["estimate"].iloc[-1] == pytest.approx(found["true_value"].iloc[-1])
    assert dataset.metadata.references.high.value == 4
