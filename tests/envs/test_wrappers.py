"""`wrappers` around every kind of env, and actions of several whole numbers."""

import itertools
import re

import gymnasium
import jsonschema
import numpy as np
import pytest
from ruamel.yaml import YAML

import basicgym_cli as bg
from basicgym_cli.config.schema import json_schema
from basicgym_cli.core.progress import Progress
from basicgym_cli.interop.to_minari import export_minari
from support import EPSILON, LINEAR, newest, ref, user_env

GOALS = {"class": ref("tasks:TwoGoals")}
MINIGRID = "minigrid:MiniGrid-Empty-Random-5x5-v0"


def wrapper(name, **args):
    return {"class": name, "args": args}


@pytest.mark.parametrize(
    "env",
    [
        {"id": "CartPole-v1"},
        {"id": "CartPole-v1", "backend": "gymnasium"},
        {"id": "BasicEnv", "StateTransitionFunction": ref("worlds:OwnNoise")},
        {"id": "FrozenLake-v1"},
        {"id": "Racetrack-v0"},
        user_env("Words"),
        user_env("four_values"),
        user_env("deepmind"),
    ],
    ids=str,
)
def test_any_env_can_have_its_frames_stacked(make, env):
    stack = ["FlattenObservation", wrapper("FrameStackObservation", stack_size=3)]
    dataset = make(env | {"wrappers": stack}, 20, max_steps=8)
    rows = dataset.to_numpy()
    assert rows["obs"].shape[1] == 3
    np.testing.assert_array_equal(rows["next_obs"][:, :2], rows["obs"][:, 1:])
    assert dataset.actions.size == make(env, 1, max_steps=1).actions.size


def test_wrappers_go_on_innermost_first_and_true_values_follow_them(make):
    clip, repeat = wrapper("ClipReward", max_reward=0.5), wrapper(ref("tasks:Repeat"), times=5)
    for order, paid in (([clip, repeat], 2.5), ([repeat, clip], 0.5)):
        env = {"id": "CartPole-v0", "wrappers": order}
        dataset = make(env, 4, max_steps=1, truth={"episodes": 4})
        assert dataset.manifest["true_values"]["behavior"]["value"] == paid


def test_a_built_in_time_limit_counts_frames_as_in_gymnasium(make):
    env = {"id": "Pendulum-v1", "wrappers": wrapper(ref("tasks:Repeat"), times=8)}
    rows = make(env, 2).to_numpy()
    assert rows["step"][rows["truncated"]].tolist() == [24, 24]


def test_the_expert_stays_while_it_fits(make):
    env = {"id": "CartPole-v0", "wrappers": [wrapper("ClipReward", max_reward=0.5)]}
    assert make(env, 3, behavior="greedy").manifest["summary"]["return"]["min"] == 100
    with pytest.raises(bg.ConfigError, match="expert does not fit"):
        make({"id": "FrozenLake-v1", "wrappers": ["FlattenObservation"]}, behavior=EPSILON)


def test_lists_become_the_tuples_and_arrays_that_wrappers_want(make):
    wrappers = [
        wrapper("ReshapeObservation", shape=[3, 1]),
        wrapper("RescaleAction", min_action=[0], max_action=[10]),
    ]
    rows = make({"id": "Pendulum-v1", "wrappers": wrappers}, 2).to_numpy()
    assert rows["obs"].shape[1:] == (3, 1)
    assert 0 <= rows["action"].min() < 1 < 9 < rows["action"].max() <= 10


def test_a_vector_reward_names_its_wrapper(make):
    with pytest.raises(bg.UserCodeError, match="WeightedReward"):
        make(GOALS)
    weighted = wrapper("WeightedReward", weights=[2, -1])
    rows = make(GOALS | {"wrappers": [weighted]}).to_numpy()
    np.testing.assert_array_equal(rows["reward"], np.where(rows["action"], -1, 2))
    assert rows["step"].max() == 5
    own = wrapper("TransformReward", func=ref("tasks:worst"))
    assert set(make(GOALS | {"wrappers": [own]}).to_numpy()["reward"]) == {-1}


@pytest.mark.parametrize(
    ("wrappers", "message"),
    [
        (["FlattenObservations"], "Did you mean 'FlattenObservation'"),
        (["FrameStackObservation"], "stack_size"),
        ([wrapper("ClipReward", maximum=1)], "It takes: min_reward, max_reward"),
        (["builtins:id"], "must take an env and return an env"),
        (["NormalizeObservation"], "freeze"),
    ],
)
def test_a_faulty_wrapper_is_refused(make, wrappers, message):
    with pytest.raises(bg.BasicGymError, match=message):
        make({"id": "CartPole-v1", "wrappers": wrappers})


def test_minigrid_runs_with_the_wrapper_that_its_refusal_names(make):
    with pytest.raises(bg.ConfigError, match="MissionSpace") as refusal:
        make(MINIGRID)
    advice = YAML(typ="safe").load(re.search(r"`(.*)`", str(refusal.value))[1])
    rows = make({"id": MINIGRID, **advice}, 3, max_steps=5).to_numpy()
    assert rows["obs_image"].shape[1:] == (7, 7, 3)


@pytest.mark.parametrize(
    "env",
    [
        {"id": MINIGRID, "wrappers": ["minigrid.wrappers:ImgObsWrapper", "FlattenObservation"]},
        {"id": MINIGRID, "wrappers": ["minigrid.wrappers:ImgObsWrapper"]},
        {"id": newest("Taxi"), "action_mask": True},
        {"id": "Hopper-v5"},
        user_env("Sampler", actions="multi", observations="image"),
    ],
    ids=str,
)
def test_real_envs_run_by_config_alone_and_train_in_d3rlpy(make, env):
    import d3rlpy

    dataset = make(env, 8, max_steps=20)
    config = d3rlpy.algos.DiscreteCQLConfig if dataset.actions.discrete else d3rlpy.algos.IQLConfig
    options = {}
    if dataset.observation_space.shape == (7, 7, 3):  # smaller than d3rlpy's own filters
        options["encoder_factory"] = d3rlpy.models.PixelEncoderFactory([(8, 3, 1)], 16)
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    algo = config(batch_size=8, **options).create()
    ((_, losses),) = algo.fit(dataset.to_d3rlpy(), 3, 3, **quiet)
    assert np.isfinite(list(losses.values())).all()
    assert algo.action_size == dataset.actions.size


@pytest.mark.parametrize(
    ("actions", "labels"),
    [
        ("multi", [[a, b] for a in (-1, 0) for b in (4, 5, 6)]),
        ("integers", [[a, b] for a in (-1, 0, 1) for b in range(4)]),
        ("binary", [[[a, b], [c, d]] for a, b, c, d in itertools.product((0, 1), repeat=4)]),
        ("parts", [{"a": a, "b": [b, c]} for a in (3, 4) for b in (0, 1) for c in (0, 1)]),
    ],
)
def test_whole_numbers_are_one_action_in_row_major_order(make, tmp_path, actions, labels):
    import minari

    config = {
        "targets": {"t": {**EPSILON, "epsilon": 0.9, "base": LINEAR}},
        "truth": {"episodes": 20},
    }
    dataset = bg.load(make(user_env("Sampler", actions=actions), 60, **config).path)
    rows = dataset.to_numpy()
    assert dataset.manifest["spaces"]["action_labels"] == labels
    sums = [np.sum(x) if isinstance(x, list) else x["a"] + sum(x["b"]) for x in labels]
    np.testing.assert_array_equal(rows["reward"], np.take(sums, rows["action"]))
    np.testing.assert_array_equal(rows["pscore"], 1 / len(labels))
    assert np.isfinite(bg.evaluate(dataset, estimators=["dr", "snpdis"])["estimate"]).all()
    assert dataset.to_d3rlpy().dataset_info.action_size == len(labels)
    assert dataset.to_scope_rl()[0]["n_actions"] == len(labels)
    stored = minari.MinariDataset(
        export_minari(dataset, tmp_path / "dials-v0", Progress()) / "data"
    )
    assert stored.action_space == gymnasium.spaces.Discrete(len(labels))


def test_too_many_combinations_are_refused_at_once(make):
    with pytest.raises(bg.ConfigError, match=r"limit is 10,000.*ActionWrapper"):
        make(user_env("Sampler", actions="too many"))


def test_the_schema_takes_each_spelling_of_wrappers():
    for env in ({"id": "CartPole-v1"}, {"id": "Taxi-v3"}, {"id": "table", "path": "a.npz"}, GOALS):
        for wrappers in ("FlattenObservation", ["FlattenObservation", wrapper("a.py:B", n=1)]):
            config = {"episodes": 1, "env": env | {"wrappers": wrappers, "action_mask": True}}
            jsonschema.validate(config, json_schema())


def test_annotations_may_name_what_only_a_type_checker_imports(make):
    paying = wrapper(ref("annotated:paying"), func=ref("annotated:double"))
    dataset = make({"class": ref("annotated:Env"), "args": {"prize": 3}, "wrappers": [paying]})
    assert set(dataset.to_numpy()["reward"]) == {6}
