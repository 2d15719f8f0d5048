"""The real SCOPE-RL, under its default settings, on what `to_scope_rl` gives it."""

import numpy as np
import pytest
from scope_rl.ope import (
    CumulativeDistributionOPE,
    OffPolicyEvaluation,
    OffPolicySelection,
    continuous,
    discrete,
)

import basicgym_cli as bg
from support import EPSILON, TRUNCATED, ref, returns

CLASSES = {
    "tis": "TrajectoryWiseImportanceSampling",
    "pdis": "PerDecisionImportanceSampling",
    "sntis": "SelfNormalizedTIS",
    "snpdis": "SelfNormalizedPDIS",
    "dm": "DirectMethod",
    "dr": "DoublyRobust",
    "sndr": "SelfNormalizedDR",
}


def estimators(module):
    return [getattr(module, name)() for name in CLASSES.values()]


@pytest.mark.parametrize("discounted", [False, True])
@pytest.mark.parametrize(("epsilons", "episodes"), [((0.9, 0.8), 200), ((0.5, 0.48), 50)])
def test_it_matches_our_estimates_on_cartpole(make, epsilons, episodes, discounted):
    behavior, target = ({**EPSILON, "epsilon": epsilon} for epsilon in epsilons)
    dataset = make(
        "CartPole-v1",
        episodes,
        gamma=0.99,
        behavior=behavior,
        targets={"t": target},
        truth={"episodes": 100},
    )
    logged, inputs = dataset.to_scope_rl(discounted=discounted)
    theirs = OffPolicyEvaluation(logged, estimators(discrete)).estimate_policy_value(inputs)["t"]
    ours = bg.evaluate(dataset, list(CLASSES)).set_index("estimator")
    assert {name: float(theirs[name]) for name in CLASSES} == pytest.approx(
        ours["estimate"].to_dict(), abs=1e-8, rel=0
    )
    assert theirs["on_policy"] == ours["true_value"].iloc[0]


@pytest.mark.parametrize("bandwidth", [None, 0.25])
def test_it_recovers_a_known_continuous_value(make, bandwidth):
    env = {"id": "BasicEnv", "action_dim": 2, "step_per_episode": 2}
    env["RewardFunction"] = (
        ref("worlds:Bowl") if bandwidth else {"class": ref("worlds:Level"), "args": {"level": 3}}
    )
    base = {"type": "linear", "weights": [[0] * 5] * 2, "bias": [0.3, -0.2]}
    behavior = {"type": "gaussian", "sigma": 0.35 if bandwidth else 1.3, "base": base}
    dataset = make(
        env,
        30_000,
        behavior=behavior,
        targets={"t": {"type": "greedy", "base": base}},
        truth={"episodes": 2},
    )
    given = {"bandwidth": bandwidth} if bandwidth else {}
    logged, inputs = dataset.to_scope_rl(**given)
    theirs = OffPolicyEvaluation(logged, estimators(continuous), **given).estimate_policy_value(
        inputs
    )["t"]
    exact = 2 * (1 + 0.1 - 0.13) if bandwidth else 6
    smoothed = exact - 2 * 2 * bandwidth**2 if bandwidth else exact  # the kernel's own bias
    assert [theirs[name] for name in ("tis", "pdis", "sntis", "snpdis")] == pytest.approx(
        [smoothed] * 4, rel=0.02
    )
    assert [theirs[name] for name in ("dm", "dr", "sndr")] == pytest.approx([exact] * 3, rel=0.01)


def test_a_stochastic_continuous_target_is_refused_by_name(make):
    dataset = make(
        "BasicEnv", targets={"noisy": TRUNCATED, "plain": "greedy"}, truth={"episodes": 2}
    )
    with pytest.raises(bg.UsageError, match="stochastic continuous target 'noisy'"):
        dataset.to_scope_rl()
    with pytest.warns(UserWarning, match="outside the action bounds"):
        assert list(dataset.to_scope_rl(targets=["plain"])[1]) == ["plain"]


@pytest.mark.parametrize("gamma", [1, 0.7])
def test_its_distribution_tools_see_every_reward(make, gamma):
    dataset = make("Graph-v0", 500, gamma=gamma, targets={"t": "uniform"})
    logged, inputs = dataset.to_scope_rl(discounted=gamma < 1)
    estimator = discrete.CumulativeDistributionTIS()
    ope = CumulativeDistributionOPE(
        logged,
        [estimator],
        use_custom_reward_scale=True,
        scale_min=-4.5,
        scale_max=4.5,
        n_partition=10,
    )
    found = ope.estimate_cumulative_distribution_function(inputs)["t"][estimator.estimator_name]
    sample = returns(dataset.to_numpy(), gamma)
    scale = ope.obtain_reward_scale()
    reached = scale > sample.min()  # below, SCOPE-RL counts one episode whatever the data
    np.testing.assert_allclose(found[reached], [(sample <= x).mean() for x in scale[reached]])


def test_its_policy_selection_runs_on_a_suite(make):
    targets = {
        name: {**EPSILON, "epsilon": e} for name, e in [("low", 0.9), ("top", 0.1), ("mid", 0.5)]
    }
    sweep = {"seed": [0, 1], "behavior.epsilon": [0.5, 0.8]}
    suite = make(
        {"id": "Graph-v0", "slip": 0.1}, 3000, behavior=EPSILON, targets=targets, sweep=sweep
    )
    logged, inputs = suite.to_scope_rl()
    selection = OffPolicySelection(ope=OffPolicyEvaluation(logged, estimators(discrete)))
    results = selection.select_by_policy_value(inputs, return_metrics=True, return_true_values=True)
    assert list(results) == ["epsilon-0.5", "epsilon-0.8"]
    rankings = [found for seeds in results.values() for one in seeds for found in one.values()]
    assert len(rankings) == 4 * 7
    for found in rankings:
        assert found["estimated_ranking"] == ["top", "mid", "low"]
        assert list(found["true_ranking"]) == [0, 1, 2]


def test_a_target_with_memory_gets_no_marginal_weights_and_a_warning(make):
    target = {"type": "mixture", "of": {"a": EPSILON, "b": "uniform"}}
    dataset = make("Graph-v0", targets={"t": target}, truth={"episodes": 10})
    with pytest.warns(UserWarning, match="has memory.*direct method is biased"):
        _, inputs = dataset.to_scope_rl()
    assert inputs["t"]["state_marginal_importance_weight"] is None
