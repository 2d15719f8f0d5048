"""The env that Minari or `make_env` builds again is the one that made the rows."""

import d3rlpy
import minari
import numpy as np
import pytest
from minari.cli import app as minari_command
from typer.testing import CliRunner

import basicgym_cli as bg
from support import user_env

SCALED = {"class": "RescaleAction", "args": {"min_action": -1.0, "max_action": 1.0}}
RESHAPED = {"class": "ReshapeObservation", "args": {"shape": [2, 2]}}
WORLDS = {
    "built in": {"env": "CartPole-v1", "max_steps": 8},
    "ours alone": {"env": "BasicEnv-discrete-v0"},
    "with keys": {"env": {"id": "BasicEnv", "state_dim": 3, "obs_std": 0.1}},
    "a table": {"env": "Sepsis-v0", "hide": [0, 4]},
    "wrapped": {"env": {"id": "Pendulum-v1", "wrappers": [SCALED]}, "max_steps": 6},
    "reshaped": {"env": {"id": "CartPole-v1", "wrappers": [RESHAPED]}},
    "keywords": {"env": {"id": "FrozenLake-v1", "is_slippery": False, "map_name": "8x8"}},
    "a tuple": {"env": "Blackjack-v1"},
}


@pytest.fixture
def exported(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    return lambda dataset: minari.load_dataset(bg.export(dataset, "store/logs-v0").name)


def assert_replays(env, dataset):
    """With the dataset's seed and actions, each episode goes as it is stored."""
    for number, episode in enumerate(dataset):
        seen = [env.reset(seed=None if number else 0)[0]]
        for step, action in enumerate(episode.action):
            obs, reward, *ends, _ = env.step(action)
            seen.append(obs)
            assert (reward, any(ends)) == (episode.reward[step], step == len(episode) - 1)
        if "obs" in episode:
            np.testing.assert_array_equal(seen, [episode.obs[0], *episode.next_obs])


@pytest.mark.parametrize("world", WORLDS)
def test_the_env_is_recovered(make, exported, world):
    dataset = make(episodes=4, **WORLDS[world])
    assert_replays(dataset.make_env(), dataset)
    theirs = exported(dataset)
    env = theirs.recover_environment()
    assert (env.observation_space, env.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert env.spec.max_episode_steps == dataset.manifest["horizon"]
    is_gymnasiums = env.spec.entry_point.startswith("gymnasium.")
    assert is_gymnasiums == (world in ("built in", "keywords", "a tuple"))
    if not is_gymnasiums:  # whose own classes are seeded in another way
        assert_replays(env, dataset)


def test_scores_listing_and_d3rlpys_loader(make, exported):
    dataset = make(
        episodes=5, references=True, behavior="uniform", env="Pendulum-v1", truth={"episodes": 200}
    )
    theirs, returns = exported(dataset[1:]), dataset.returns()
    assert theirs.total_episodes == 4
    np.testing.assert_allclose(
        100 * minari.get_normalized_score(theirs, returns), dataset.normalized_score(returns)
    )
    for words in (["list", "local"], ["show", "logs-v0"]):
        shown = CliRunner().invoke(minari_command, words, env={"COLUMNS": "200"})
        assert shown.exit_code == 0, shown.exception
        assert "logs-v0" in shown.output.lower() or "Pendulum" in shown.output
    buffer, env = d3rlpy.datasets.get_minari("logs-v0")
    assert (buffer.size(), env.reset()[0].shape) == (4, (3,))
    np.testing.assert_array_equal(buffer.episodes[0].actions, dataset[1].action)


def test_d3rlpys_loader_keeps_the_wrappers(make, exported):
    dataset = make(episodes=3, **WORLDS["wrapped"])
    exported(dataset)
    assert_replays(d3rlpy.datasets.get_minari("logs-v0")[1], dataset)


def test_the_users_env_needs_its_config(make, exported):
    env = user_env("Board", actions="multi")
    dataset = make(env, 3)
    with pytest.raises(bg.UsageError, match="config="):
        dataset.make_env()
    assert_replays(dataset.make_env({"env": env}), dataset)
    assert exported(dataset).env_spec is None
