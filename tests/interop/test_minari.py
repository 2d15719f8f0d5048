import minari
import numpy as np
import pytest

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
