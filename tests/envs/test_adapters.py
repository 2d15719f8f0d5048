"""What is particular to each kind of foreign env."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

import basicgym_cli as bg
from basicgym_cli.dataset.info import info_rows
from support import assert_same_rows, last_rows, user_env


@pytest.mark.parametrize("noise", ["own", "numpy", "python", "private"])
def test_buffers_are_copied_and_each_episode_has_its_own_noise(make, noise):
    rows = make(user_env("Walk", noise=noise), 300).to_numpy()
    np.testing.assert_array_equal(rows["obs"][:, 0], rows["step"])
    np.testing.assert_array_equal(rows["next_obs"][:, 0], rows["step"] + 1)
    np.testing.assert_array_equal(rows["next_obs"][:, 2], rows["action"][:, 0])
    assert len(np.unique(rows["reward"])) == len(rows["reward"])
    fewer = make(user_env("Walk", noise=noise), 7).to_numpy()
    assert_same_rows(fewer, {name: values[rows["episode"] < 7] for name, values in rows.items()})


def test_max_steps_may_lengthen_a_gymnasium_env(make):
    env = {"id": "Pendulum-v1", "backend": "gymnasium"}
    assert make(env, 2).manifest["rows"] == 400
    assert make(env, 2, max_steps=250).manifest["rows"] == 500


def test_an_env_registered_by_the_caller_reaches_the_workers(make):
    gymnasium.register(
        "ShortPole-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=3
    )
    assert make("shortpole-V0", 64, workers=2, output={"rows_per_file": 20}).manifest["rows"] == 192


def test_nested_spaces_extend_the_column_names(make):
    dataset = make(user_env("Sampler"))
    frame, rows = dataset.to_pandas(), dataset.to_numpy()
    assert sorted(name for name in frame if name.startswith("obs")) == [
        *("obs_dials_0", "obs_dials_1", "obs_flags_0", "obs_flags_1", "obs_flags_2"),
        *("obs_image", "obs_pair_0", "obs_pair_1_0", "obs_pair_1_1"),
    ]
    assert rows["obs_image"].shape[1:] == frame["obs_image"][0].shape == (4, 6, 3)
    assert (rows["obs_image"].dtype, rows["obs_pair_1"].dtype) == (np.uint8, np.float64)
    assert set(rows["obs_pair_0"]) == {1, 2, 3}
    np.testing.assert_array_equal(rows["reward"], rows["action"] + 5)
    assert dataset.manifest["spaces"]["action_labels"] == [5, 6, 7]


def test_a_dict_of_boxes_is_one_action_vector(make):
    rows = make(user_env("Sampler", actions="dict")).to_numpy()
    np.testing.assert_allclose(rows["reward"], rows["action"].sum(axis=1), rtol=1e-6)
    assert rows["action"][:, 2].min() >= 2


@pytest.mark.parametrize(
    ("args", "space"),
    [
        ({"observations": "text"}, "Text.*FlattenObservation"),
        ({"observations": "sequence"}, "Sequence.*ObservationWrapper"),
        ({"actions": "mixed"}, "all whole numbers or all floats.*ActionWrapper"),
    ],
)
def test_other_spaces_are_refused_by_name(make, tmp_path, args, space):
    with pytest.raises(bg.ConfigError, match=space):
        make(user_env("Sampler", **args))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["four_values", "deepmind"])
def test_older_apis_tell_time_limits_from_real_ends(make, name):
    rows = make(user_env(name), 400).to_numpy()
    last = last_rows(rows)
    assert (rows["step"][rows["truncated"]] == 3).all()
    assert (rows["terminated"] ^ rows["truncated"])[last].all()
    assert rows["truncated"].sum() / 400 == pytest.approx(0.8**4, abs=0.08)


def test_simple_env_logs_indices_and_keeps_the_labels(make):
    dataset = make(user_env("Words"), record=["info"])
    frame = dataset.to_pandas()
    assert dataset.manifest["spaces"]["action_labels"] == ["left", "right"]
    assert frame["info_said"].tolist() == [["left", "right"][a] for a in frame["action"]]


def test_simple_env_with_bounds_and_a_time_limit(make):
    rows = make(user_env("Throttle")).to_numpy()
    assert set(rows["pscore"]) == {0.25}
    np.testing.assert_array_equal(rows["reward"], rows["action"][:, 1])
    np.testing.assert_array_equal(rows["truncated"], rows["step"] == 2)


def test_info_keys_may_appear_on_few_steps(make):
    config = {"env": user_env("Walk"), "episodes": 500, "record": ["info"]}
    dataset = make(**config, workers=2, output={"rows_per_file": 100})
    frame = pd.read_parquet(dataset.path)
    rare = frame["reward"] < 0.002
    assert 0 < rare.sum() < len(dataset.manifest["files"])
    assert (frame["info_rare"].notna() == rare).all()
    assert (frame["info_count"] == frame["step"] + 1).all()
    assert dataset.select([0]).to_numpy()["info_count"].tolist() == list(
        frame.query("episode == 0")["step"] + 1
    )
    assert frame["info_deep_pair"][0].tolist() == [1.5, 2.5]
    assert make(**config).manifest["digest"] == dataset.manifest["digest"]


def test_an_endless_env_stops_and_asks_for_max_steps(make, tmp_path):
    with pytest.raises(bg.ConfigError, match="100,000 steps; set max_steps"):
        make(user_env("Forever"), 10**6)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ("nan", "NaN"),
        ("shape", "shape"),
        ("reward", "inf"),
        *((result, "must return") for result in ("short", "swapped", "two flags")),
    ],
)
def test_a_broken_step_is_named_and_placed(make, result, cause):
    with pytest.raises(bg.UserCodeError, match=f"Broken.step.*{cause}.*episode 0, step 0"):
        make(user_env("Broken", result=result))


def test_moog_pong_logs_images_and_the_action_that_was_chosen(make):
    dataset = make({"id": "moog", "game": "pong"}, 2)
    rows = dataset.to_numpy()
    assert rows["obs_image"].dtype == np.uint8
    assert rows["obs_image"].shape[1:] == (64, 64, 3)
    assert rows["terminated"].sum() == 2
    assert rows["action"][:, 1].std() > 0.4  # the game zeroes this component in place
    assert not np.array_equal(*rows["obs_image"][rows["step"] == 20])


@pytest.mark.parametrize(
    ("env", "steps"), [("rtbgym:RTBEnv-continuous-v0", 7), ("recgym:RECEnv-v0", 10)]
)
def test_scope_rls_other_envs_run_to_their_end(make, env, steps):
    rows = make(env, 3).to_numpy()
    assert rows["step"].tolist() == list(range(steps)) * 3
    assert rows["reward"].any()


def test_labels_that_look_like_paths_are_kept(make):
    labels = ["/shop/cart", "/a/b/c/cart"]
    assert make(user_env("Words", actions=labels)).manifest["spaces"]["action_labels"] == labels


def test_info_keys_that_would_share_a_column_are_refused():
    with pytest.raises(bg.BasicGymError, match="both be recorded as info_a_b"):
        info_rows({"info": [{"a": {"b": 1}, "a_b": 2}], "start_info": [None]})
