"""State that only rare episodes change is found, wherever in the run they come."""

import numpy as np
import pytest

import basicgym_cli as bg
from support import ref, returns, run, write_config

KEPT = "state is kept from one episode to the next"
RECORDS = ["TreasureInADict", "TreasureInAnObject", "TreasureInAList"]
ALWAYS = {"type": "categorical", "probs": [0, 1]}


def treasure(name, depth):
    return {"class": ref(name), "args": {"depth": depth}}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("env", "kept"),
    [
        (treasure("careless:Treasure", 11), "chests"),
        (treasure("careless:TreasureOfTheClass", 11), "left"),
        (treasure("careless:TenTreasures", 11), "stock"),
        *((treasure(f"careless:{name}", 11), "hero.*found") for name in RECORDS),
        ({"class": ref("careless:wrapped_breakdowns")}, "broken"),
    ],
)
def test_what_the_sample_misses_is_refused_after_the_run(make, tmp_path, env, kept, workers):
    config = write_config(tmp_path / "c.yaml", env=env, episodes=20_000, seed=1)
    assert not bg.check(config).problems
    with pytest.raises(bg.UserCodeError, match=f"(?s){KEPT}.*It keeps {kept}.*unchecked: true"):
        bg.generate(config, "out", workers=workers)
    assert list(tmp_path.iterdir()) == [config]


@pytest.mark.parametrize("name", ["Treasure", "TreasureOfTheClass"])
def test_check_finds_what_the_sample_reaches(tmp_path, name):
    config = write_config(tmp_path / "c.yaml", env=treasure(f"careless:{name}", 6), episodes=1000)
    assert "state" in run("check", config, code=1).stdout


def test_a_value_is_refused_if_only_its_policy_leaves_state_behind(make):
    env = treasure("careless:Treasure", 12)
    with pytest.raises(bg.UserCodeError, match=f"{KEPT}: under the policy always"):
        make(env, 20, targets={"always": ALWAYS})
    with pytest.raises(bg.UserCodeError, match=KEPT):
        bg.value({"env": env, "episodes": 20, "targets": {"a": "uniform", "b": ALWAYS}}, "b")


def test_the_last_file_of_a_count_of_transitions_is_followed_up():
    config = {"env": treasure("careless:Treasure", 11), "transitions": 40_000, "seed": 1}
    with pytest.raises(bg.UserCodeError, match=KEPT):
        bg.generate(config | {"output": {"rows_per_file": 10**6}}, "out", workers=1)


def test_unchecked_stores_the_finding(make):
    dataset = make(treasure("careless:Treasure", 11), 20_000, seed=1, unchecked=True)
    (finding,) = dataset.manifest["findings"]
    assert (finding["kind"], KEPT in finding["message"]) == ("unsound", True)


@pytest.mark.parametrize("depth", [6, 11])
@pytest.mark.parametrize("name", ["RefilledTreasure", "RareTally", "SignedZero", "ClearedRecord"])
def test_rare_changes_that_reach_no_later_episode_pass(make, name, depth):
    dataset = make(treasure(f"odd:{name}", depth), 20_000, seed=1)
    rows = dataset.to_numpy()
    reached = np.bincount(rows["episode"], rows["action"]) >= depth
    assert "findings" not in dataset.manifest
    assert reached.any()
    np.testing.assert_array_equal(returns(rows), 10.0 * reached)
