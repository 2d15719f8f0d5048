"""A second `generate`, `--force`, lock files and replays."""

import json
from importlib import metadata
from pathlib import Path

import pytest

import basicgym_cli as bg
from basicgym_cli.usercode import dependencies
from support import CONFIGS, contents, run, run_json, write_config

WORLD = """
import numpy as np
from basicgym_cli import BaseRewardFunction

class Pay(BaseRewardFunction):
    def mean_reward_function(self, state, action):
        from helpers import rates
        return rates.RATE
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers/rates.py").write_text("RATE = 1.0")
    (tmp_path / "world.py").write_text(WORLD)
    env = {"id": "BasicEnv", "RewardFunction": "world.py:Pay"}
    return write_config(tmp_path / "c.yaml", episodes=20, env=env, truth={"episodes": 2})


def test_an_unchanged_config_touches_nothing(config, tmp_path):
    first = run_json("generate", config)
    stamps = {path: path.stat().st_mtime_ns for path in (tmp_path / "datasets").rglob("*")}
    config.write_text(f"# a comment\n{config.read_text()}")
    assert run_json("generate", config) == first | {"up_to_date": True}
    assert stamps == {path: path.stat().st_mtime_ns for path in (tmp_path / "datasets").rglob("*")}


def test_an_edit_to_a_local_import_is_noticed_and_then_used(config, tmp_path):
    bg.generate(config, "out")
    before = contents(tmp_path / "out")
    (tmp_path / "helpers/rates.py").write_text("RATE = 2.0")
    with pytest.raises(bg.UsageError, match=r"helpers/rates.py has changed\nPass force=True"):
        bg.generate(config, "out")
    assert contents(tmp_path / "out") == before
    assert set(bg.generate(config, "out", force=True).to_numpy()["reward"]) == {2}


def test_a_changed_track_or_key_is_named(tmp_path):
    config = {"episodes": 2, "env": {"id": "Racetrack-v0", "track": "t.txt"}}
    (tmp_path / "t.txt").write_text("2 0 3")
    bg.generate(config, "out")
    (tmp_path / "t.txt").write_text("3 0 2")
    with pytest.raises(bg.UsageError, match=r"seed was 0, now 1\n.*t.txt has changed"):
        bg.generate(config | {"seed": 1}, "out")


def test_a_new_version_of_a_foreign_envs_package_is_named(monkeypatch):
    config, version = {"episodes": 2, "env": "Blackjack-v1"}, metadata.version
    bg.generate(config, "out")
    monkeypatch.setattr(metadata, "version", lambda n: "9.9" if n == "gymnasium" else version(n))
    monkeypatch.setattr(dependencies, "_packages_behind", dependencies._packages_behind.__wrapped__)
    with pytest.raises(bg.UsageError, match=r"the package gymnasium was .*, now 9.9"):
        bg.generate(config, "out")


def test_force_never_deletes_a_file_that_we_did_not_write(tmp_path):
    config, out = (
        {"episodes": 64, "env": "Graph-v0", "output": {"rows_per_file": 50}},
        tmp_path / "out",
    )
    bg.generate(config | {"sweep": {"seed": [0, 1]}}, out)
    theirs = {"notes.txt": b"a", "seed-1/plot.png": b"b", "part-00099.parquet": b"c"}
    for name, content in theirs.items():
        (out / name).write_bytes(content)
    files = [entry["name"] for entry in bg.generate(config, out, force=True).manifest["files"]]
    left = {
        name: data for name, data in contents(out).items() if name not in [*files, "_manifest.json"]
    }
    assert left == theirs


def test_a_folder_that_holds_no_dataset_is_refused_even_with_force(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/thesis.tex").write_text("x")
    with pytest.raises(bg.UsageError, match="not empty"):
        bg.generate({"episodes": 1, "env": "Graph-v0"}, "out", force=True)
    assert contents(tmp_path) == {"out/thesis.tex": b"x"}


def test_a_failed_force_keeps_the_old_dataset(config, tmp_path):
    bg.generate(config, "out")
    before = contents(tmp_path / "out")
    (tmp_path / "helpers/rates.py").write_text("RATE = None")
    with pytest.raises(bg.UserCodeError):
        bg.generate(config, "out", force=True)
    assert contents(tmp_path / "out") == before


def test_a_lock_holds_what_generate_makes(config, tmp_path):
    run("lock", config)
    text = (tmp_path / "c.lock.json").read_text()
    (locked,) = json.loads(text)["datasets"]
    made = run_json("generate", config, "--locked", "--set", "output.compression=zstd")
    assert (locked["digest"], locked["true_values"]) == (made["digest"], made["true_values"])
    assert made["true_values"]["behavior"]["value"] == 10
    assert str(tmp_path) not in text


@pytest.mark.parametrize("what", ["config", "file", "data version", "package"])
def test_a_lock_mismatch_says_what_differs_and_publishes_nothing(
    config, tmp_path, monkeypatch, what
):
    run("lock", config)
    changes, lock = {"seed": 1} if what == "config" else {}, tmp_path / "c.lock.json"
    if what == "file":
        (tmp_path / "world.py").write_text(WORLD + "# edited")
    elif what == "data version":
        document = json.loads(lock.read_text())
        document["datasets"][0] |= {"digest": "0" * 32, "data_version": 1}
        lock.write_text(json.dumps(document))
    elif what == "package":  # as if another NumPy had drawn other numbers
        document = json.loads(lock.read_text())
        document["datasets"][0] |= {"digest": "0" * 32, "dependencies": {"numpy": "1.0"}}
        lock.write_text(json.dumps(document))
    with pytest.raises(bg.BasicGymError, match=f"(?s)does not match:.*the {what} ") as caught:
        bg.generate(config, "out", set=changes, locked=True)
    assert caught.value.exit_code == 1
    assert not (tmp_path / "out").exists()


def test_a_replay_checks_the_config_and_finds_unseeded_code(config, tmp_path):
    bg.generate(config, "out")
    run("verify", "out", "--replay", "--config", config)
    (tmp_path / "helpers/rates.py").write_text("import os\nRATE = float(os.getpid())")
    assert (
        "rates.py has changed"
        in run("verify", "out", "--replay", "--config", config, code=1).stdout
    )
    bg.generate(config, "out", force=True)
    assert "the rows differ" in run("verify", "out", "--replay", "--config", config, code=1).stdout


@pytest.mark.parametrize(
    ("setup", "args", "file"),
    [
        ("import json; json.dumps(1); self.pay = open(path).read()", {"path": "r.txt"}, "r.txt"),
        (
            "open('log.txt', 'a').write('x'); self.pay = open(path).read()",
            {"path": "r.txt"},
            "r.txt",
        ),
        ("self.pay = next(Path(path).iterdir()).read_text()", {"path": "data"}, "data/r.csv"),
        ("self.pay = (HERE / 'data' / 'r.csv').read_text()", {}, "data/r.csv"),
        ("self.pay = open(constants.__file__).read()", {}, "lib/constants.py"),
    ],
)
def test_files_that_the_code_reaches_are_watched(tmp_path, setup, args, file):
    for name in ("r.txt", "data/r.csv", "lib/constants.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1")
    (tmp_path / "w.py").write_text(f"""
import sys
from pathlib import Path
HERE = Path(__file__).parent
sys.path.insert(0, str(HERE / "lib"))
import constants

class Pay:
    def __init__(self, path=None):
        {setup}
    def mean_reward_function(self, state, action):
        return float(self.pay)
""")
    env = {"id": "BasicEnv", "RewardFunction": {"class": "w.py:Pay", "args": args}}
    config = write_config(tmp_path / "c.yaml", episodes=1, env=env)
    assert [run_json("generate", config)["up_to_date"] for _ in range(2)] == [False, True]
    (tmp_path / file).write_text("2")
    assert f"{file} has changed" in run("generate", config, code=2).stderr


def test_the_order_of_targets_is_part_of_the_config():
    config = {"episodes": 1, "env": "Graph-v0"}
    bg.generate(config | {"targets": {"a": "uniform", "b": "greedy"}}, "out")
    with pytest.raises(bg.UsageError, match="order of some keys"):
        bg.generate(config | {"targets": {"b": "greedy", "a": "uniform"}}, "out")


def test_an_existing_folder_keeps_its_permissions(tmp_path):
    (tmp_path / "out").mkdir(mode=0o700)
    bg.generate({"episodes": 1, "env": "Graph-v0"}, "out")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700


def test_the_current_folder_is_not_replaced(tmp_path):
    with pytest.raises(bg.UsageError, match="current folder"):
        bg.generate({"episodes": 1, "env": "Graph-v0"}, ".")
    assert Path.cwd() == tmp_path


def test_nothing_is_written_inside_a_dataset(tmp_path):
    run("generate", CONFIGS / "graph.yaml", "-o", "out")
    for command in (
        ["generate", CONFIGS / "graph.yaml"],
        ["report", "out"],
        ["export", "out", "--to", "minari"],
    ):
        assert "inside a dataset" in run(*command, "-o", "out/inner", code=2).stderr
    run("verify", "out")
