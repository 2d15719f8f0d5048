"""`hide`: less in the log, and nothing else changed."""

import numpy as np
import pytest

import basicgym_cli as bg
from support import EPSILON, LINEAR, TRUNCATED, assert_same_rows, returns, user_env

QUICK = {"episodes": 2}


@pytest.mark.parametrize(
    ("env", "policy", "hide"),
    [
        ("Sepsis-v0", EPSILON, [0, 4]),
        ("Racetrack-v0", EPSILON, [2, 3]),
        ("Pendulum-v1", TRUNCATED, 2),
        ({"id": "CartPole-v1", "backend": "gymnasium"}, EPSILON, [3, 1]),
    ],
)
def test_hiding_components_leaves_every_other_column_as_it_was(make, env, policy, hide):
    config = {"behavior": policy, "targets": {"expert": policy, "plain": "uniform"}, "truth": QUICK}
    whole, partial = (make(env, max_steps=20, **config, hide=h) for h in ([], hide))
    expected = whole.to_numpy()
    for name in ("obs", "next_obs"):
        expected[name] = np.delete(expected[name], hide, axis=1)
    assert_same_rows(expected, partial.to_numpy())
    assert partial.manifest["true_values"] == whole.manifest["true_values"]
    assert expected["obs"][0] in partial.observation_space


def test_dict_keys_and_tuple_places_are_hidden_whole(make):
    whole, partial = (make(user_env("Sampler"), hide=h).to_numpy() for h in ([], ["pair", "image"]))
    assert {name for name in partial if name.startswith("obs")} == {"obs_dials", "obs_flags"}
    assert_same_rows(partial, whole, partial)
    whole, partial = (make("Blackjack-v1", hide=h).to_numpy() for h in ([], [1]))
    np.testing.assert_array_equal(partial["obs_1"], whole["obs_2"])
    assert "obs_2" not in partial


def test_other_targets_see_the_log_and_keep_exact_values(make):
    weights = np.random.default_rng(0).normal(size=(8, 6))

    def soft(rows):
        return {"type": "softmax", "tau": 1, "base": {"type": "linear", "weights": rows.tolist()}}

    dataset = make("Sepsis-v0", hide=[0, 4], targets={"t": soft(weights)})
    blind = soft(np.insert(weights, [0, 3], 0, axis=1))  # the same policy on the whole observation
    own = make("Sepsis-v0", 20_000, behavior=blind, targets={"t": blind})
    truth = dataset.manifest["true_values"]["t"]
    assert truth["method"] == "exact"
    assert truth["value"] == pytest.approx(own.manifest["true_values"]["t"]["value"], abs=1e-12)
    assert truth["value"] == pytest.approx(returns(own.to_numpy()).mean(), abs=0.02)


def test_one_policy_is_two_when_it_is_both_behaviour_and_target(make):
    policy = {"type": "greedy", "base": LINEAR}
    truths = make("Sepsis-v0", hide=[1, 2], behavior=policy, targets={"t": policy}).manifest[
        "true_values"
    ]
    assert truths["t"]["value"] != truths["behavior"]["value"]


@pytest.mark.parametrize(
    ("env", "hide", "message"),
    [
        ("CartPole-v1", [4], "no component '4'. They are 0 to 3"),
        ("CartPole-v1", [0, 1, 2, 3], "leave nothing"),
        ("Graph-v0", [0], "only a vector"),
        (user_env("Sampler"), ["dial"], "Did you mean 'dials'"),
    ],
)
def test_what_cannot_be_hidden_is_refused(make, env, hide, message):
    with pytest.raises(bg.ConfigError, match=f"hide: .*{message}"):
        make(env, hide=hide)


def test_the_confounded_preset_misleads_estimated_pscores_alone():
    dataset = bg.generate(bg.init("confounded"), workers=1)

    def careful(pscore):
        found = bg.evaluate(dataset, ["pdis"], pscore=pscore, intervals="all")
        return found.set_index("target").loc["careful"]

    logged, estimated = careful("logged"), careful("estimated")
    assert logged["ci_low"] < logged["true_value"] < logged["ci_high"] < logged["ci_low"] + 0.02
    assert estimated["ci_low"] > estimated["true_value"] + 0.05
