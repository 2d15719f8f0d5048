import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import basicgym_cli as bg
from support import EPSILON, TRUNCATED, assert_same_rows, ref, returns

QUICK = {"episodes": 2}
STICKY = {"type": "python", "class": ref("memories:Sticky"), "args": {"stay": 0.7}}
MEMBERS = {
    "CartPole-v1": {"a": "uniform", "b": EPSILON, "c": "greedy"},
    "Pendulum-v1": {"a": "uniform", "b": TRUNCATED, "c": {"type": "gaussian", "sigma": 1}},
    "Graph-v0": {"a": "uniform", "b": {**STICKY, "per_episode": True}, "c": EPSILON},
}


def mixture(of, weights=None):
    return {"type": "mixture", "of": of, "weights": weights}


def products(rows, column):
    return np.multiply.reduceat(rows[column], np.flatnonzero(rows["step"] == 0))


@settings(max_examples=12)
@given(st.sampled_from(list(MEMBERS)), st.lists(st.floats(0.1, 9), min_size=3, max_size=3))
def test_an_episodes_product_is_the_weighted_sum_of_the_members(make, env, weights):
    members = MEMBERS[env]
    config = {"behavior": mixture(members, weights), "targets": members, "truth": QUICK}
    rows = make(env, 60, max_steps=25, **config).to_numpy()
    balanced = np.average([products(rows, f"pscore_{name}") for name in members], 0, weights)
    np.testing.assert_allclose(products(rows, "pscore"), balanced, rtol=1e-12)
    own = np.choose(rows["member"], [rows[f"pscore_{name}"] for name in members])
    np.testing.assert_array_equal(rows["member_pscore"], own)


def test_each_episode_is_its_members_own_and_members_come_in_their_shares(make):
    members = MEMBERS["CartPole-v1"]
    dataset = make(
        "CartPole-v1", 3000, max_steps=30, behavior=mixture(members, {"c": 5, "a": 1, "b": 2})
    )
    rows = dataset.to_numpy()
    acting = rows["member"][rows["step"] == 0]
    assert stats.chisquare(np.bincount(acting), 3000 * np.array([1, 2, 5]) / 8).pvalue > 1e-3
    for number, (name, member) in enumerate(members.items()):
        episodes = np.flatnonzero(acting == number)
        alone = make("CartPole-v1", 3000, max_steps=30, behavior=member).select(episodes).to_numpy()
        assert_same_rows(alone, dataset.select(episodes).to_numpy(), alone.keys() - {"pscore"})
        assert dataset.manifest["summary"]["members"][name] == pytest.approx(
            {
                "episodes": len(episodes),
                "rows": len(alone["step"]),
                "mean_return": returns(alone)[episodes].mean(),
            }
        )


def test_pdis_is_unbiased_where_only_the_mixture_covers_the_target(make, tmp_path):
    """Each member has a first action of its own, and the target takes both."""
    members = {}
    for name, first in (("odd", [1, 0]), ("even", [0, 1])):
        np.save(tmp_path / name, np.array([first, *[[0.5, 0.5]] * 7]))
        members[name] = {"type": "table", "path": f"{name}.npy"}
    targets = {"t": {"type": "categorical", "probs": [0.7, 0.3]}}
    for member in members.values():
        assert not make("Graph-v0", behavior=member, targets=targets).manifest["coverage"]["t"][
            "covered"
        ]
    dataset = make("Graph-v0", 200_000, behavior=mixture(members, [1, 3]), targets=targets)
    ((_, found),) = bg.evaluate(dataset, ["pdis"]).iterrows()
    assert found["true_value"] == pytest.approx(1.6)
    assert found["ci_low"] < 1.6 < found["ci_high"] < found["ci_low"] + 0.1


@pytest.mark.parametrize(
    ("env", "hide"), [("FrozenLake-v1", []), ("Racetrack-v0", []), ("Sepsis-v0", [0])]
)
def test_a_mixtures_value_on_a_table_is_its_members_weighted_exactly(make, env, hide):
    members = {
        "a": "uniform",
        "b": {"type": "softmax", "tau": 1, "base": {"type": "linear", "seed": 1}},
    }
    both = mixture(members, [1, 3])
    dataset = make(env, max_steps=20, gamma=0.9, hide=hide, targets={**members, "both": both})
    a, b, found = (dataset.metadata.true_values[name] for name in ("a", "b", "both"))
    assert (found.method, found.stderr) == ("exact", 0)
    assert found.value == pytest.approx(0.25 * a.value + 0.75 * b.value, abs=1e-12)
    assert a.value != b.value


def test_a_member_with_a_memory_makes_the_value_simulated(make):
    dataset = make("Graph-v0", behavior=mixture(MEMBERS["Graph-v0"]), truth=QUICK)
    assert dataset.metadata.true_values["behavior"].method == "monte_carlo"


def test_members_that_each_miss_a_targets_path_do_not_cover_it_together(make):
    fixed = {str(a): {"type": "categorical", "probs": [1 - a, a]} for a in (0, 1)}
    dataset = make("Graph-v0", behavior=mixture(fixed), targets={"t": "uniform"})
    assert not dataset.manifest["coverage"]["t"]["covered"]


def test_a_deterministic_continuous_member_leaves_no_density(make):
    both = mixture({"wide": {"type": "gaussian", "sigma": 9}, "expert": "expert"})
    dataset = make("Pendulum-v1", 20, behavior=both)
    assert np.isnan(dataset.to_numpy()["pscore"]).all()
    assert dataset.to_numpy()["reward"].min() >= -(np.pi**2 + 6.4 + 0.004)
    with pytest.raises(bg.ConfigError, match="neither a density nor one action"):
        make("Pendulum-v1", targets={"t": both})


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (mixture({"a": "uniform"}, [1, 2]), "behavior.weights: must be 1 numbers"),
        (mixture({"a": "uniform"}, {"b": 1}), "must name each of a"),
        (mixture({"a": TRUNCATED}), "behavior.of.a.type: .*needs continuous"),
        (mixture({"a": mixture({"b": "uniform"})}), "cannot be a mixture"),
        (mixture({}), "behavior.of"),
    ],
)
def test_a_bad_mixture_is_refused(make, policy, message):
    with pytest.raises(bg.ConfigError, match=message):
        make("Graph-v0", behavior=policy)


def test_a_discrete_mixture_as_a_target_has_doubly_robust_estimates(make):
    target = mixture({"a": "uniform", "b": "expert"})
    dataset = make("Graph-v0", 5000, targets={"t": target})
    ((_, found),) = bg.evaluate(dataset, ["dm", "dr"]).iterrows()
    assert found["estimator"] == "dr"
    assert found["estimate"] == pytest.approx((0 + 4) / 2, abs=0.1)
