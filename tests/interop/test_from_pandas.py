"""Real logs, in the shapes that people have them in."""

import io

import numpy as np
import pandas as pd
import pytest

import basicgym_cli as bg
from basicgym_cli.workflows import imported
from support import EPSILON, LINEAR, TRUNCATED, assert_same_rows, run

CLEAN = """episode,step,obs_0,obs_1,action,reward,next_obs_0,next_obs_1,terminated,truncated,pscore
2,0,0.5,1.5,1,1.0,0.25,2.5,False,False,0.25
2,1,0.25,2.5,0,0.1,0.25,2.5,True,False,0.75
10,0,0.5,3.5,2,-1.0,0.75,4.5,False,False,0.5
10,1,0.75,4.5,1,2.0,1.25,5.5,False,False,0.5
10,2,1.25,5.5,0,3.0,1.25,5.5,True,False,0.125
"""
NEXT = ["next_obs_0", "next_obs_1"]


def clean(**options):
    return pd.read_csv(io.StringIO(CLEAN), **options)


def changed(column, row, value):
    frame = clean().astype({column: object})
    frame.loc[row, column] = value
    return frame


def with_array_cells(frame):
    cells = {
        "obs": frame[["obs_0", "obs_1"]].to_numpy().tolist(),
        "next_obs": list(frame[NEXT].to_numpy()),
    }
    return frame.drop(columns=["obs_0", "obs_1", *NEXT]).assign(**cells)


SAME = {
    "shuffled": lambda f: f.sample(frac=1, random_state=0),
    "indexed": lambda f: f.set_index(["episode", "step"]),
    "repeated index": lambda f: f.set_axis([0] * len(f)),
    "named episodes": lambda f: f.assign(episode=["ann"] * 2 + ["bob"] * 3),
    "dated episodes": lambda f: f.assign(episode=pd.to_datetime(f.episode, unit="D")),
    "steps from 1": lambda f: f.assign(step=f.step + 1),
    "floats": lambda f: f.astype(float),
    "text": lambda f: clean(dtype=str),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda f: f.astype({"episode": "category", "action": "category"}),
    "headings": lambda f: f.rename(columns=lambda name: f" {name.title()} "),
    "other columns": lambda f: f.assign(ward="east", time=pd.Timestamp(0)).iloc[:, ::-1],
    "blank row": lambda f: f.reindex(range(6)),
    "no truncated": lambda f: f.drop(columns="truncated"),
    "no next_obs": lambda f: f.drop(columns=NEXT),
    "shifted next_obs": lambda f: f.assign(
        **f.groupby("episode")[["obs_0", "obs_1"]].shift(-1).add_prefix("next_")
    ),
    "named components": lambda f: f.rename(
        columns=lambda n: n.replace("_0", "_age").replace("_1", "_bp")
    ),
    "array cells": with_array_cells,
}


@pytest.mark.parametrize("change", SAME.values(), ids=SAME)
def test_a_frame_as_people_have_it_gives_the_clean_ones_rows(change):
    frame = change(clean())
    kept = frame.copy()
    dataset = bg.from_pandas(frame, "theirs", n_actions=3)
    assert (
        dataset.manifest["digest"]
        == bg.from_pandas(clean(), "clean", n_actions=3).manifest["digest"]
    )
    assert dataset.to_numpy()["reward"].tolist() == clean()["reward"].tolist()
    pd.testing.assert_frame_equal(frame, kept)


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (clean().rename(columns={"reward": "rewards"}), "no column 'reward'. Did you mean"),
        (clean().drop(columns="obs_0"), "no column 'obs_0'"),
        (clean().drop(columns="next_obs_1"), "no column 'next_obs_1'"),
        (clean().drop(columns="action"), "no column 'action'"),
        (clean().drop(columns=["terminated", "truncated"]), "no column 'terminated'"),
        (clean().drop(columns=NEXT).assign(terminated=False), "no column 'next_obs_0'"),
        (clean().drop(index=3), "episode 10 has a gap in its steps: step 1 is missing"),
        (clean().drop(index=2), "episode 10 has a gap in its steps: step 0 is missing"),
        (pd.concat([clean(), clean()[3:4]]), "episode 10 has step 1 twice"),
        (changed("pscore", 3, 0), "pscore is 0, .* at episode 10, step 1"),
        (changed("pscore", 3, 50), "pscore is above 1"),
        (changed("pscore", 3, None), "pscore is missing at episode 10, step 1"),
        (changed("reward", 1, "1,5"), "reward is '1,5', not a number, at episode 2, step 1"),
        (changed("reward", 1, np.inf), "reward is infinite"),
        (changed("action", 0, 3), "action is not from 0 to 2"),
        (changed("action", 0, 0.5), "action is not a whole number"),
        (changed("terminated", 0, True), "goes on, though terminated is true"),
        (changed("episode", 0, None), "episode is missing"),
        (changed("next_obs_0", 0, None), "next_obs_0 is missing at episode 2, step 0"),
        (clean().assign(probs_t_0=0.5, probs_t_1=0.5), "no column 'probs_t_2'"),
        (clean().assign(probs_t_0=0.5, probs_t_1=0.5, probs_t_2=0.5), "sum to 1"),
        (clean()[:0], "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_and_nothing_is_written(frame, cause, tmp_path):
    with pytest.raises(bg.UsageError, match=cause):
        bg.from_pandas(frame, "out", n_actions=3)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("env", [{"id": "Graph-v0", "slip": 0.2}, "BasicEnv-discrete-v0"])
def test_our_own_rows_give_our_own_estimates(make, monkeypatch, env):
    monkeypatch.setattr(imported, "_GROUP_BYTES", 500)
    monkeypatch.setattr(imported, "_FILE_GROUPS", 9)
    made = make(
        env, 300, gamma=0.9, targets={"T_1": {**EPSILON, "epsilon": 0.8}}, truth={"episodes": 2}
    )
    real = bg.from_pandas(made.to_pandas(), "real", n_actions=made.actions.size, gamma=0.9)
    assert len(real.metadata.files) > 1
    assert_same_rows(real.to_numpy(), made.to_numpy())
    ours, theirs = bg.evaluate(made), bg.evaluate(real)
    assert theirs["estimate"].tolist() == pytest.approx(ours["estimate"].tolist())
    assert theirs["true_value"].isna().all() and theirs.attrs["metrics"] == []


def test_logs_without_pscores_take_late_targets(make):
    made = make({"id": "Graph-v0", "slip": 0.2}, 4000, behavior=EPSILON)
    real = bg.from_pandas(made.to_pandas().drop(columns="pscore"), "real", n_actions=2)
    targets = {"t": {"type": "categorical", "probs": [0.7, 0.3]}}
    found = bg.evaluate(real, ["dm", "pdis", "dr"], targets=targets, pscore="estimated")
    assert found["estimate"].tolist() == pytest.approx([4 * 0.4 * 0.6] * 3, abs=0.15)
    assert "dm" in set(bg.evaluate(real, targets=targets)["estimator"])


def test_continuous_logs_and_a_target_of_which_only_pscores_are_known(make):
    targets = {"soft": {**TRUNCATED, "sigma": 2}, "hard": {"type": "greedy", "base": LINEAR}}
    made = make("Pendulum-v1", 200, max_steps=3, targets=targets, truth={"episodes": 2})
    real = bg.from_pandas(made.to_pandas(), "real", action_low=-2, action_high=2)
    ours, theirs = (
        bg.evaluate(d, ["pdis", "dm"]).set_index(["target", "estimator"]) for d in (made, real)
    )
    assert ("soft", "dm") not in theirs.index and len(theirs) == 3
    assert theirs["estimate"].tolist() == pytest.approx(
        ours["estimate"][theirs.index].tolist(), rel=0.02
    )


def test_a_certain_action_shows_a_target_to_be_uncovered():
    frame = changed("pscore", 1, 1.0).assign(pscore_same=lambda f: f.pscore, pscore_other=0.5)
    coverage = bg.from_pandas(frame, "real", n_actions=3).metadata.coverage
    assert [coverage[name].covered for name in ("same", "other")] == [True, False]


def test_the_commands_take_it_and_only_force_replaces_it():
    frame = clean().assign(pscore_t=0.3)
    first = bg.from_pandas(frame, "real", n_actions=3).manifest
    assert bg.from_pandas(frame, "real", n_actions=3).manifest == first
    run("verify", "real")
    assert "pdis" in run("evaluate", "real").stdout
    run("report", "real")
    with pytest.raises(bg.UsageError, match="different dataset"):
        bg.from_pandas(clean(), "real", n_actions=3)
    assert bg.load("real").manifest == first
    assert bg.from_pandas(clean(), "real", n_actions=3, force=True).metadata.targets == []


def test_a_config_of_targets_alone_serves_real_and_generated_logs(make):
    made = make("Graph-v0")
    real = bg.from_pandas(made.to_pandas(), "real", n_actions=2)
    config = {"targets": {"t": {"type": "categorical", "probs": [0.6, 0.4]}}}
    ours, theirs = (bg.evaluate(one, ["pdis"], config=config).iloc[0] for one in (made, real))
    assert (ours.estimate, ours.true_value) == (theirs.estimate, pytest.approx(0.8))
    with pytest.raises(bg.UsageError, match="max_steps"):
        bg.evaluate(made, config=config | {"max_steps": 2})


def test_a_whole_number_that_is_a_measurement_is_no_category():
    frame = pd.DataFrame(
        {"episode": range(50), "step": 0, "action": 0, "reward": 1, "terminated": 1}
    )
    prices = bg.from_pandas(frame.assign(obs=frame.episode * 300), "prices", n_actions=2)
    wards = bg.from_pandas(frame.assign(obs=frame.episode % 3), "wards", n_actions=2)
    assert (prices.observation_space.shape, wards.observation_space.n) == ((1,), 3)
