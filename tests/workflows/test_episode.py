"""One stored episode, simulated again."""

import numpy as np
import pytest

import basicgym_cli as bg
from support import EPSILON, assert_same_rows, ref, user_env

STICKY = {"type": "python", "class": ref("memories:Sticky"), "args": {"stay": 0.7}}
MIXED = {"type": "mixture", "of": {"a": "uniform", "b": {"type": "noisy", "score": 50}}}
BATCHED = {"id": "BasicEnv", "StateTransitionFunction": ref("worlds:BatchNoise")}
CONFIGS = {
    "built in": {"env": "BasicEnv", "episodes": 1500},
    "solved mixture": {"env": "Gridworld-v0", "episodes": 1500, "behavior": MIXED},
    "registered": {"env": "Blackjack-v1", "episodes": 1500},
    "global noise": {
        "env": user_env("Walk", noise="numpy"),
        "episodes": 1500,
        "record": "info.count",
    },
    "a module's generator": {"env": user_env("SharedWalk"), "episodes": 1500},
    "a class's space": {"env": user_env("SpaceWalk"), "episodes": 1500},
    "batch class": {"env": BATCHED, "episodes": 1500},
    "batch class by rows": {"env": BATCHED, "transitions": 15_000},
    "memory": {"env": "Graph-v0", "episodes": 1500, "behavior": STICKY | {"per_episode": True}},
}


@pytest.mark.parametrize("name", CONFIGS)
def test_any_episode_comes_again(name):
    dataset = bg.generate(CONFIGS[name], "out", workers=1)
    for episode in (700, 1499):
        stored = dataset.select([episode]).to_numpy()
        assert_same_rows(stored, dataset.replay(episode, CONFIGS[name]), stored)


@pytest.mark.parametrize(("rows", "steps"), [(660, 400), (1300, 1000), (2700, 50)])
def test_batches_that_were_cut_for_an_estimate_come_again(rows, steps):
    config = {"env": user_env("SharedWalk"), "transitions": rows, "max_steps": steps}
    dataset = bg.generate(config, "out", workers=1)
    stored = dataset.select([1]).to_numpy()
    assert_same_rows(stored, dataset.replay(1, config), stored)
    assert bg.generate(config, "out", workers=1).manifest == dataset.manifest


def test_it_shows_what_the_log_left_out(make):
    again = make("Sepsis-v0", behavior=EPSILON, hide=[0, 4]).replay(49)
    whole = make("Sepsis-v0", behavior=EPSILON, record=["state", "expected_reward"])
    assert_same_rows(again, whole.select([49]).to_numpy())
    assert again["obs"].shape[1] == 8


def test_it_runs_no_code_without_the_config_and_knows_its_episodes(make):
    dataset = make(user_env("Words"))
    with pytest.raises(bg.UsageError, match="config"):
        dataset.replay(3)
    with pytest.raises(bg.UsageError, match="no episode 50"):
        dataset.replay(np.int64(50))
