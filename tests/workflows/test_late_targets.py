"""Targets that are named after the logs were made, and true values without any logs."""

import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest

import basicgym_cli as bg
from basicgym_cli.dataset import added
from support import (
    EPSILON,
    LINEAR,
    ROOT,
    TRUNCATED,
    assert_same_rows,
    contents,
    run,
    run_json,
    write_config,
)

QUICK = {"episodes": 200}
OWN_CODE = """
import numpy as np
import basicgym_cli as bg

class Walk(bg.SimpleEnv):
    state_dim, n_actions = 2, 2

    def __init__(self, token="", pay=1.0):
        self.pay = pay + len(token)

    def reset(self, rng, start_state=None):
        self.at = rng.normal(size=2)
        return self.at

    def step(self, action, rng):
        self.at = self.at + action - 0.5
        return self.at, self.pay * action, rng.random() < 0.3

def always_first(obs):
    return np.tile([1.0, 0.0], (len(obs), 1))
"""
LEANING = {"type": "categorical", "probs": [0.3, 0.7]}
BLURRED = {"type": "softmax", "tau": 1, "base": LINEAR}


@pytest.fixture
def own():
    Path("own.py").write_text(OWN_CODE)
    return {"env": {"class": "own.py:Walk", "args": {"token": "abc"}}, "truth": QUICK}


@pytest.mark.parametrize(
    ("env", "config", "target"),
    [
        ({"id": "Graph-v0", "slip": 0.2}, {"behavior": EPSILON, "gamma": 0.9}, "greedy"),
        ("Graph-v0", {"behavior": "greedy"}, LEANING),
        ("Graph-v0", {}, {"type": "epsilon_greedy", "score": 60}),
        ("Graph-v0", {}, {"type": "mixture", "of": {"a": LEANING, "b": "greedy"}}),
        ("Sepsis-v0", {"hide": [0, 4], "behavior": EPSILON}, {**EPSILON, "epsilon": 0.1}),
        ("Sepsis-v0", {"hide": [0, 4], "behavior": {"type": "softmax", "score": 50}}, BLURRED),
        ("BasicEnv", {"behavior": {**TRUNCATED, "type": "gaussian"}, "hide": [1]}, TRUNCATED),
        ("Pendulum-v1", {"max_steps": 20}, {"type": "greedy", "base": LINEAR}),
        (
            "CartPole-v1",
            {"hide": [0, 1]},
            {**BLURRED, "base": {"type": "linear", "weights": [[0, 0], [9, 1]]}},
        ),
        ("Blackjack-v1", {}, BLURRED),
        ("Blackjack-v1", {"hide": [1]}, BLURRED),
        ("Blackjack-v1", {"hide": [1], "behavior": BLURRED}, "uniform"),
        ({"id": "CartPole-v1", "backend": "gymnasium"}, {"hide": [2], "max_steps": 9}, EPSILON),
    ],
)
def test_a_late_target_is_one_named_at_generation(make, env, config, target):
    early = make(env, 100, targets={"t": target}, truth=QUICK, **config)
    plain = make(env, 100, truth=QUICK, **config)
    before = contents(Path(plain.path))
    late = plain.with_targets({"t": target}, workers=1)
    assert_same_rows(late.to_numpy(), early.to_numpy())
    for key in ("true_values", "coverage", "families"):
        assert late.manifest[key] == early.manifest[key]
    assert contents(Path(plain.path)) == before
    assert plain.metadata.targets == []


def test_it_scores_as_one_named_at_generation(make):
    config = {"env": "CartPole-v1", "behavior": EPSILON, "max_steps": 20, "truth": QUICK}
    targets = {"t": {**EPSILON, "epsilon": 0.2}}
    early = bg.evaluate(make(targets=targets, **config))
    late = bg.evaluate(make(targets={"t": "uniform", "u": "greedy"}, **config), targets=targets)
    pd.testing.assert_frame_equal(late.drop(columns="dataset"), early.drop(columns="dataset"))


def test_selections_and_columns_on_disk(make, monkeypatch):
    monkeypatch.setattr(added, "_IN_MEMORY_BYTES", 0)
    config = {"env": "FrozenLake-v1", "episodes": 3000, "output": {"rows_per_file": 5000}}
    early, plain = make(targets={"t": EPSILON, "u": BLURRED}, **config), make(**config)
    late = plain.select(range(5, 3000, 2)).with_targets({"t": EPSILON}).with_targets({"u": BLURRED})
    late = pickle.loads(pickle.dumps(late))
    some = [7, 9, 1501, 2999]
    pd.testing.assert_frame_equal(late.select(some).to_pandas(), early.select(some).to_pandas())


def test_a_live_d3rlpy_model_gets_its_estimates_and_its_value(make):
    import d3rlpy

    dataset = make("CartPole-v1", 100, max_steps=15, truth=QUICK)
    algo = d3rlpy.algos.DiscreteCQLConfig().create()
    algo.build_with_dataset(dataset.to_d3rlpy())
    rows = dataset.with_targets({"cql": algo}).to_numpy()
    np.testing.assert_array_equal(rows["probs_cql"].argmax(axis=1), algo.predict(rows["obs"]))
    found = bg.evaluate(dataset, ["pdis"], targets={"cql": algo})
    alone = bg.value({"env": "CartPole-v1", "max_steps": 15, "truth": QUICK}, algo)
    assert found["true_value"].tolist() == [alone.value]


def test_the_users_env_needs_its_config_and_runs_no_code_without(make, own):
    dataset = make(**own)
    Path("own.py").rename("kept.py")
    Path("own.py").write_text("open('ran', 'w')")
    with pytest.raises(bg.UsageError, match="pass its config"):
        bg.evaluate(dataset, targets={"t": LEANING})
    assert not Path("ran").exists()
    shutil.copy("kept.py", "own.py")
    path = write_config(Path("late.yaml"), targets={"t": LEANING}, **own)
    (row,) = run_json("evaluate", dataset.path, "--config", path, "--estimator", "pdis")[
        "estimates"
    ]
    assert row["true_value"] == pytest.approx(4 * 0.7 / 0.3, abs=4 * row["true_stderr"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"env.args.pay": 2.0}, "env.args.pay was None, now 2.0"),
        ({"env.args.token": "abcd"}, "another reward"),
        ({"env": "Graph-v0"}, "did not make"),
        ({"max_steps": 3}, "time limit was None, now 3"),
        ({"gamma": 0.5}, "gamma 0.5"),
        ({}, "own.py has changed"),
    ],
)
def test_another_env_is_refused(make, own, change, cause):
    dataset = make(**own)
    if not change:
        Path("own.py").write_text(OWN_CODE.replace("0.3", "0.31"))
    with pytest.raises(bg.UsageError, match=cause):
        bg.evaluate(dataset, targets={"t": LEANING}, config=own, set=change, workers=1)


def test_coverage_is_not_assumed_where_the_behaviour_cannot_be_run(make, own):
    config = {"env": "Graph-v0", "behavior": {"type": "python", "class": "own.py:always_first"}}
    dataset, targets = make(**config), {"same": "greedy", "other": LEANING}
    assert "--config" in dataset.with_targets(targets).metadata.coverage["same"].reason
    known = dataset.with_targets(targets, config=config, workers=1).metadata.coverage
    assert [one.covered for one in known.values()] == [True, False]


def test_a_suite_takes_a_configs_targets(make):
    config = {"env": "Graph-v0", "sweep": {"seed": [0, 1], "env.horizon": [3, 5]}}
    found = bg.evaluate(make(**config), ["pdis"], config=config | {"targets": {"t": "greedy"}})
    assert found["true_value"].tolist() == found["env.horizon"].tolist() == [3, 5, 3, 5]


def test_mistakes_in_targets_are_named(make):
    dataset = make("Graph-v0", targets={"a": "greedy", "b": LEANING})
    assert set(bg.evaluate(dataset, ["pdis"], targets=["b"])["target"]) == {"b"}
    for targets, cause in [
        (["c"], "no target 'c'"),
        (object(), "give each new target a name"),
        ({"t": {"type": "epsilon_greedy"}}, "targets.t.epsilon"),
        ({"t": TRUNCATED}, "targets.t.type: truncated_gaussian needs continuous"),
    ]:
        with pytest.raises(bg.UsageError, match=cause):
            bg.evaluate(dataset, targets=targets)


def test_value_prints_what_generate_stores_and_writes_nothing(make, tmp_path):
    config = {"env": "BasicEnv", "targets": {"t": TRUNCATED}, "truth": QUICK}
    path = write_config(tmp_path / "c.yaml", sweep={"seed": [0, 1]}, **config)
    printed = run_json("value", path)
    assert list(tmp_path.iterdir()) == [path]
    assert printed == make(**config).manifest["true_values"]
    assert bg.value(path, "t").as_json() == printed["t"]
    assert bg.value(path).as_json() == printed["behavior"]


def test_value_gives_undiscounted_scores(tmp_path):
    config = {"env": "Graph-v0", "gamma": 0.5, "references": True}
    found = bg.value(config, {"type": "categorical", "probs": [0.8, 0.2]})
    assert (found.value, found.score) == pytest.approx((0.6 * 1.875, 60))
    path = write_config(tmp_path / "c.yaml", sweep={"env.horizon": [2, 3]}, **config)
    assert run("value", path).stdout.count("score") == 2
    with pytest.raises(bg.UsageError, match="2 settings"):
        bg.value(path)


def test_a_sweep_over_a_limit_that_is_never_reached_is_refused(make):
    with pytest.raises(bg.ConfigError, match="step_per_episode"):
        make("BasicEnv", sweep={"max_steps": [10, 100, 500]})
    assert len(make("BasicEnv", sweep={"max_steps": [5, 100], "seed": [0, 1]})) == 4


def test_a_live_target_is_known_again_by_its_columns(make):
    def config(first):
        target = {"type": "python", "class": lambda obs: np.tile([first, 1 - first], (len(obs), 1))}
        return {"env": "Graph-v0", "targets": {"t": target}}

    dataset = make(**config(0.8))
    with pytest.raises(bg.UsageError, match="pass its config"):
        dataset.oracle("t")
    with pytest.raises(bg.UsageError, match="another policy"):
        dataset.oracle("t", config(0.7))
    assert dataset.oracle("t", config(0.8)).v[0] == pytest.approx(2.4)


def test_masks_confine_a_late_target(make):
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi-"))
    config = {"env": {"id": taxi, "action_mask": True}, "max_steps": 12}
    early, late = (
        make(targets={"t": EPSILON}, **config),
        make(**config).with_targets({"t": EPSILON}),
    )
    rows = early.to_numpy()
    assert_same_rows(late.to_numpy(), rows)
    np.testing.assert_array_equal(
        late.policy("t").probs(rows["obs"], rows["mask"]), rows["probs_t"]
    )
    np.testing.assert_allclose(late.oracle("t").q, early.oracle("t").q)


def test_a_dataset_of_the_first_release_takes_late_targets():
    dataset = bg.load(ROOT / "tests/stored/format-1")
    late = dataset.with_targets({"again": dataset.manifest["config"]["behavior"]}, workers=1)
    rows = late.to_numpy()
    np.testing.assert_array_equal(rows["pscore_again"], rows["pscore"])
    assert late.metadata.coverage["again"].covered


def test_a_selection_of_a_foreign_env_gets_its_hidden_components_back(make):
    config = {"env": {"id": "CartPole-v1", "backend": "gymnasium"}, "hide": [2], "truth": QUICK}
    early, chosen = make(targets={"t": EPSILON}, **config), [31, 4, 17]
    late = make(**config).select(chosen).with_targets({"t": EPSILON}, workers=1)
    assert_same_rows(late.to_numpy(), early.select(chosen).to_numpy())
