"""Each family of SCOPE-RL's estimators against a closed form, and its quickstart's whole flow."""

import inspect

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scope_rl.ope import (
    CumulativeDistributionOPE,
    OffPolicyEvaluation,
    OffPolicySelection,
    continuous,
    discrete,
)

from basicgym_cli.dataset.models import TrueValue
from basicgym_cli.interop.scope_rl_arrays import true_returns
from support import EPSILON, LINEAR, ref

MARGINAL = [
    f"{kind}Marginal{form}"
    for kind in ("State", "StateAction")
    for form in ("IS", "SNIS", "DR", "SNDR")
] + ["StateMarginalDM", "DoubleReinforcementLearning"]
BASIC = [
    "DirectMethod",
    "TrajectoryWiseImportanceSampling",
    "PerDecisionImportanceSampling",
    "DoublyRobust",
]
DISTRIBUTIONAL = [
    f"CumulativeDistribution{form}" for form in ("DM", "TIS", "TDR", "SNTIS", "SNTDR")
]
LEANING = {"type": "categorical", "probs": [0.73, 0.27]}


def built(module, names):
    return [(vars(module.marginal_estimators) | vars(module))[name]() for name in names]


def off_by_more_than(found, truth, margin):
    return {name for name, value in found.items() if abs(value - truth) > margin}


@pytest.mark.parametrize("n_step_pdis", [0, 2])
def test_discrete_marginal_estimators_find_graphs_value(make, n_step_pdis):
    dataset = make({"id": "Graph-v0", "slip": 0.1}, 20_000, gamma=0.8, targets={"t": LEANING})
    logged, inputs = dataset.to_scope_rl()
    ope = OffPolicyEvaluation(logged, built(discrete, MARGINAL), n_step_pdis=n_step_pdis)
    truth = 0.46 * 0.8 * (1 + 0.8 + 0.64 + 0.512)
    assert off_by_more_than(ope.estimate_policy_value(inputs)["t"], truth, 0.05) == {"sm_sndr"}


def test_marginal_weights_average_1_after_episodes_end(make):
    behavior = {**EPSILON, "epsilon": 0.5}
    dataset = make(
        "FrozenLake-v1", 20_000, gamma=0.95, max_steps=25, behavior=behavior, targets={"t": EPSILON}
    )
    logged, inputs = dataset.to_scope_rl()
    found = OffPolicyEvaluation(logged, built(discrete, MARGINAL)).estimate_policy_value(inputs)[
        "t"
    ]
    truth = dataset.metadata.true_values["t"].value
    assert off_by_more_than(found, truth, 0.12 * truth) <= {"sm_sndr"}


def test_continuous_marginal_estimators_find_a_known_value(make):
    reward = {"class": ref("worlds:Level"), "args": {"level": 3}}
    env = {"id": "BasicEnv", "action_dim": 1, "step_per_episode": 3, "RewardFunction": reward}
    behavior, targets = (
        {"type": "gaussian", "sigma": 1.3, "base": LINEAR},
        {"t": {"type": "greedy", "base": LINEAR}},
    )
    dataset = make(env, 4000, gamma=0.8, behavior=behavior, targets=targets, truth={"episodes": 2})
    logged, inputs = dataset.to_scope_rl()
    found = OffPolicyEvaluation(logged, built(continuous, MARGINAL)).estimate_policy_value(inputs)[
        "t"
    ]
    wrong = {"sm_dr", "sm_sndr", "sam_dr", "sam_sndr"}  # they take V a step early
    assert off_by_more_than(found, 3 * (1 + 0.8 + 0.64), 0.3) == wrong


def test_on_policy_is_the_true_distribution(make):
    targets = {"t": LEANING, "u": "uniform"}
    dataset = make({"id": "Graph-v0", "horizon": 3}, 20_000, gamma=0.5, targets=targets)
    logged, inputs = dataset.to_scope_rl()
    scale = {
        "use_custom_reward_scale": True,
        "scale_min": -2.0,
        "scale_max": 2.0,
        "n_partition": 800,
    }
    ope = CumulativeDistributionOPE(logged, built(discrete, DISTRIBUTIONAL[1:]), **scale)
    # The return is ±1 ± 0.75, and each is + with 0.73.
    gains, chances = (
        np.array([-1.75, -0.25, 0.25, 1.75]),
        np.outer([0.27, 0.73], [0.27, 0.73]).ravel(),
    )
    grid = ope.obtain_reward_scale()
    exact = (gains <= grid[:, None]) @ chances
    for name, found in ope.estimate_cumulative_distribution_function(inputs)["t"].items():
        assert abs(found - exact).max() < 0.02, name
    true = OffPolicySelection(OffPolicyEvaluation(logged, []), ope).obtain_true_selection_result(
        inputs, return_conditional_value_at_risk=True, return_variance=True, cvar_alpha=0.2
    )
    assert true["ranking_by_conditional_value_at_risk"] == ["t", "u"]
    cvar = (-1.75 * 0.0729 - 0.25 * (0.2 - 0.0729)) / 0.2
    assert true["conditional_value_at_risk"] == pytest.approx([cvar, -1.75], abs=0.03)
    assert true["variance"][0] == pytest.approx(gains**2 @ chances - 0.805**2, rel=0.03)
    assert np.asarray(inputs["t"]["on_policy_policy_value"]).mean() == pytest.approx(
        0.805, abs=1e-9
    )


def test_its_default_bins_keep_each_true_return_in_place(make):
    logged, inputs = make("Graph-v0", targets={"t": LEANING}).to_scope_rl()
    ope = CumulativeDistributionOPE(logged, built(discrete, DISTRIBUTIONAL[1:]))
    assert list(ope.obtain_reward_scale()) == [-4, -2, 0, 2, 4]
    found = ope.estimate_cumulative_distribution_function(inputs)["t"]["on_policy"]
    # Three choices each pay +1 with 0.73 and else -1, and the last of them pays twice.
    exact = [0.27 * (1 - 0.73**2), 0.27 + 0.73 * 0.27**2, 1 - 0.73**3, 1]
    assert found[1:] == pytest.approx(exact, abs=0.02)


def test_its_relative_error_is_against_the_true_mean(make):
    logged, inputs = make("Graph-v0", targets={"t": LEANING}).to_scope_rl()
    ope = OffPolicyEvaluation(logged, built(discrete, BASIC))
    estimate = ope.estimate_policy_value(inputs)["t"]["pdis"]
    error = ope.evaluate_performance_of_ope_estimators(inputs)["t"]["pdis"]
    assert error == pytest.approx(abs(estimate / 1.84 - 1))


def test_weight_learners_run_where_products_need_extended_precision(make):
    from scope_rl.ope.weight_value_learning import DiscreteMinimaxStateWeightLearning
    from scope_rl.ope.weight_value_learning.function import StateWeightFunction

    dataset = make({"id": "Graph-v0", "horizon": 1200}, 6, targets={"t": "uniform"})
    logged, inputs = dataset.to_scope_rl()
    found = OffPolicyEvaluation(logged, built(discrete, BASIC)).estimate_policy_value(inputs)["t"]
    assert float(found["tis"]) == pytest.approx(dataset.metadata.summary.returns.mean)
    ope = OffPolicyEvaluation(logged, [discrete.StateActionMarginalIS()])
    assert isinstance(ope.estimate_policy_value(inputs)["t"]["sam_is"], float)
    learner = DiscreteMinimaxStateWeightLearning(
        StateWeightFunction(logged["state_dim"]), device="cpu"
    )
    probs = inputs["t"]["evaluation_policy_action_dist"]
    weights = learner.fit_predict(
        **logged,
        evaluation_policy_action_dist=probs,
        n_steps=2,
        n_steps_per_epoch=2,
        random_state=0,
    )
    assert np.isfinite(weights).all() and weights.shape == (logged["size"],)


def test_many_states_stay_small_and_distinct(make):
    dataset = make({"id": "Graph-v0", "horizon": 10_000}, 2)
    states = dataset.to_scope_rl()[0]["state"]
    assert states.shape == (2 * 10_001, 15)
    np.testing.assert_array_equal(
        (states @ 2 ** np.arange(15))[:10_000], dataset.to_numpy()["obs"][:10_000]
    )


@pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::RuntimeWarning", "ignore::FutureWarning"
)
@pytest.mark.parametrize("kind", ["discrete", "continuous"])
def test_the_basic_quickstart_flow(make, kind):
    bases = {"best": "expert", "one": LINEAR, "two": {**LINEAR, "seed": 2}}
    if kind == "discrete":
        module, behavior = discrete, {**EPSILON, "epsilon": 0.8}
        targets = {name: {**behavior, "epsilon": 0.5, "base": base} for name, base in bases.items()}
    else:
        module, behavior = continuous, {"type": "gaussian", "sigma": 1.2}
        targets = {name: {"type": "greedy", "base": base} for name, base in bases.items()}
    env = {"id": "BasicEnv", "action_type": kind, "step_per_episode": 3, "reward_std": 0.1}
    dataset = make(env, 500, behavior=behavior, targets=targets, truth={"episodes": 2000})
    logged, inputs = dataset.to_scope_rl()
    truths = {name: dataset.metadata.true_values[name].value for name in targets}

    ope = OffPolicyEvaluation(logged, built(module, BASIC))
    values, intervals = ope.summarize_off_policy_estimates(inputs, random_state=0)
    assert values["best"]["policy_value"]["on_policy"] == truths["best"]
    assert values["best"]["policy_value"]["dm"] == pytest.approx(truths["best"], rel=0.1)
    assert intervals["best"].notna().all().all()
    errors = ope.evaluate_performance_of_ope_estimators(inputs, return_by_dataframe=True)
    assert errors["best"]["dm"] < 0.1

    scale = {
        "use_custom_reward_scale": True,
        "scale_min": -10.0,
        "scale_max": 10.0,
        "n_partition": 400,
    }
    cd_ope = CumulativeDistributionOPE(logged, built(module, DISTRIBUTIONAL), **scale)
    assert cd_ope.estimate_mean(inputs)["best"]["on_policy"] == pytest.approx(
        truths["best"], abs=0.05
    )
    assert cd_ope.estimate_variance(inputs)["best"]["on_policy"] > 3 * 0.1**2
    assert cd_ope.estimate_interquartile_range(inputs)["best"]["on_policy"]
    risk = cd_ope.estimate_conditional_value_at_risk(inputs, alphas=0.3)
    assert risk["best"]["on_policy"] < truths["best"]

    one_alpha = OneAlpha(logged, built(module, DISTRIBUTIONAL), **scale)
    ops = OffPolicySelection(ope=ope, cumulative_distribution_ope=one_alpha)
    ranking = sorted(truths, key=truths.get, reverse=True)
    assert ops.obtain_true_selection_result(inputs)["ranking"] == ranking
    for select in (
        ops.select_by_policy_value,
        ops.select_by_policy_value_via_cumulative_distribution_ope,
        ops.select_by_lower_quartile,
        ops.select_by_conditional_value_at_risk,
    ):
        direct = next(iter(select(inputs, return_metrics=True, return_true_values=True).values()))
        assert direct["estimated_ranking"][0] == "best"

    for draw in (
        ope.visualize_off_policy_estimates,
        cd_ope.visualize_cumulative_distribution_function,
        cd_ope.visualize_policy_value,
        cd_ope.visualize_conditional_value_at_risk,
        cd_ope.visualize_interquartile_range,
        ops.visualize_policy_value_for_selection,
        ops.visualize_topk_policy_value_selected_by_standard_ope,
        ops.visualize_topk_lower_quartile_selected_by_cumulative_distribution_ope,
        ops.visualize_policy_value_for_validation,
        ops.visualize_variance_for_validation,
        ops.visualize_lower_quartile_for_validation,
        ops.visualize_conditional_value_at_risk_for_validation,
    ):
        seeded = {"random_state": 0} if "random_state" in inspect.signature(draw).parameters else {}
        draw(inputs, **seeded)
        assert any(axes.has_data() for axes in plt.gcf().axes), draw.__name__
        plt.close("all")


class OneAlpha(CumulativeDistributionOPE):
    """The manual's way round SCOPE-RL storing an array of one item as a number."""

    def estimate_conditional_value_at_risk(self, *args, **keywords):
        found = super().estimate_conditional_value_at_risk(*args, **keywords)
        return {name: {k: np.squeeze(v) for k, v in own.items()} for name, own in found.items()}


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=100), st.sampled_from([0, 1e-3, -1e-3, 30]))
def test_true_returns_keep_their_order_and_have_the_true_mean(quantiles, shift):
    quantiles, mean = sorted(quantiles), np.mean(quantiles) + shift
    truth = TrueValue(value=mean, stderr=0, method="exact", quantiles=quantiles)
    found = np.asarray(true_returns(truth, np.zeros(1)))
    assert found.mean() == pytest.approx(mean, abs=1e-12)
    assert (np.diff(found) > -1e-12).all()
