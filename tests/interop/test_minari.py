from pathlib import Path

import minari
import numpy as np
import pytest
from minari.cli import app as minari_command
from typer.testing import CliRunner

import basicgym_cli as bg
from basicgym_cli.core.progress import Progress
from basicgym_cli.interop.to_minari import export_minari
from support import TRUNCATED, run, user_env


def exported(dataset, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    message = run("export", dataset.path, "--to", "minari", "-o", "minari/logs-v0").stderr
    return minari.load_dataset("logs-v0"), message


def joined(theirs, part):
    return np.concatenate([part(episode) for episode in theirs])


@pytest.mark.parametrize(
    ("env", "behavior"),
    [("CartPole-v1", "uniform"), ("BasicEnv", TRUNCATED), ("FrozenLake-v1", "uniform")],
)
def test_minari_reads_back_equal_values(make, tmp_path, monkeypatch, env, behavior):
    config = {
        "targets": {"t": "uniform"},
        "truth": {"episodes": 2},
        "output": {"rows_per_file": 99},
    }
    dataset = make(env, 30, max_steps=20, behavior=behavior, **config)
    (theirs, message), rows = exported(dataset, tmp_path, monkeypatch), dataset.to_numpy()
    assert (theirs.total_episodes, theirs.total_steps) == (30, len(rows["step"]))
    assert theirs.observation_space == dataset.observation_space
    assert theirs.action_space == dataset.action_space
    parts = {
        "obs": lambda e: e.observations[:-1],
        "next_obs": lambda e: e.observations[1:],
        "action": lambda e: e.actions,
        "reward": lambda e: e.rewards,
        "terminated": lambda e: e.terminations,
        "truncated": lambda e: e.truncations,
        "pscore": lambda e: e.infos["pscore"],
        "pscore_t": lambda e: e.infos["pscore_t"],
    }
    for name, part in parts.items():
        np.testing.assert_array_equal(joined(theirs, part), rows[name], err_msg=name)
    assert "infos" in message
    assert (
        "exists"
        in run("export", dataset.path, "--to", "minari", "-o", "minari/logs-v0", code=2).stderr
    )


def test_images_are_stored_without_loss(make, tmp_path, monkeypatch):
    dataset = make(user_env("Sampler", observations="image"), 3)
    theirs, _ = exported(dataset, tmp_path, monkeypatch)
    np.testing.assert_array_equal(
        joined(theirs, lambda e: e.observations[1:]), dataset.to_numpy()["next_obs"]
    )


def test_nested_observations_and_actions(make, tmp_path, monkeypatch):
    dataset = make(user_env("Sampler", actions="dict"), 5)
    (theirs, _), rows = exported(dataset, tmp_path, monkeypatch), dataset.to_numpy()
    np.testing.assert_array_equal(
        joined(theirs, lambda e: e.observations["pair"][1][:-1]), rows["obs_pair_1"]
    )
    np.testing.assert_array_equal(joined(theirs, lambda e: e.actions["a"]), rows["action"][:, :2])


def test_info_keeps_its_gaps(make, tmp_path, monkeypatch):
    dataset = make(user_env("Walk"), 300, record=["info"])
    theirs, message = exported(dataset, tmp_path, monkeypatch)
    has_value = dataset.to_pandas()["info_rare"].notna()
    np.testing.assert_array_equal(joined(theirs, lambda e: e.infos["has_info_rare"]), has_value)
    assert "cannot hold nulls" in message


@pytest.mark.parametrize("name", ["poles-v0", "lab/poles-v0", "lab/2024/my_poles-v12"])
def test_an_export_into_the_store_is_listed_under_its_path(make, tmp_path, monkeypatch, name):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    export_minari(make("Graph-v0", 3), Path("store", name), Progress())
    assert list(minari.list_local_datasets()) == [name]
    assert minari.load_dataset(name).total_episodes == 3
    assert (
        name in CliRunner().invoke(minari_command, ["list", "local"], env={"COLUMNS": "200"}).output
    )


@pytest.mark.parametrize(
    "name", ["poles", "my poles-v0", "a/poles-v0", "v1.2/poles-v0", "data/x-v0", "old-v0/new-v0"]
)
def test_a_name_that_would_break_the_store_is_refused(make, tmp_path, monkeypatch, name):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    dataset = make("Graph-v0", 3)
    export_minari(dataset, Path("store/old-v0"), Progress())
    with pytest.raises(bg.UsageError, match="Minari"):
        export_minari(dataset, Path("store", name), Progress())
    assert list(minari.list_local_datasets()) == ["old-v0"]
