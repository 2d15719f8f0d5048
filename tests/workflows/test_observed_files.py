"""A dataset is up to date only while all that its code reads is unchanged."""

import json
import shutil
import textwrap
from pathlib import Path

import pandas as pd
import pytest

import basicgym_cli as bg
from basicgym_cli.config.source import ConfigSource
from basicgym_cli.dataset.models import sealed
from basicgym_cli.execution.executor import Executor
from basicgym_cli.workflows.lock import write_lock
from support import write_config

TASK = """
import functools, glob, importlib, os, sqlite3
from pathlib import Path
import numpy as np, pyarrow as pa
from basicgym_cli import SimpleEnv
HERE = Path(__file__).parent
{top}

class Task(SimpleEnv):
    state_dim, n_actions = 1, 2
    def __init__(self, path=None):
        self.path = path
        {init}
    def reset(self, rng, start_state=None):
        self.draw = rng.random()
        return [self.draw]
    def step(self, action, rng):
        {step}
        return [0], float({pay}), True
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a task and its config, two folders below the current one."""
    folder = tmp_path / "work/project"
    monkeypatch.setenv("HOME", str(tmp_path / "someone"))

    def write(pay, files, top="", init="", step="", path=None, **config):
        for name, text in files.items():
            (folder / name).resolve().parent.mkdir(parents=True, exist_ok=True)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        folder.mkdir(parents=True, exist_ok=True)
        code = TASK.format(top=textwrap.dedent(top), init=init, step=step, pay=pay)
        (folder / "task.py").write_text(code)
        env = {"class": "task.py:Task", "args": {"path": path}}
        return write_config(folder / "c.yaml", **{"episodes": 20, "env": env, **config})

    return write


def generate(config, **options):
    return bg.generate(config, "out", **{"workers": 1, **options})


def rewards(dataset):
    return set(dataset.to_numpy()["reward"])


CACHED = "@functools.cache\ndef pay(): return (HERE / 'v.txt').read_text()"


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("a/b/v.csv", {"pay": "(HERE / 'a' / 'b' / 'v.csv').read_text()"}),
        ("../v.csv", {"top": "V = np.loadtxt(HERE.parent / 'v.csv')", "pay": "V"}),
        ("../../someone/v.csv", {"pay": "open(os.path.expanduser('~/v.csv')).read()"}),
        ("d/x.csv", {"pay": "open(glob.glob(f'{HERE}/d/*')[0]).read()"}),
        ("v_3.dat", {"init": "self.v = open(f'{HERE}/v_{1 + 2}.dat').read()", "pay": "self.v"}),
        ("model.zip", {"path": "model", "pay": "open(self.path + '.zip').read()"}),
        ("v.txt", {"top": CACHED, "pay": "pay()"}),
    ],
)
def test_an_edit_to_a_file_that_the_code_opens_is_seen(project, tmp_path, file, code):
    config = project(files={file: "1"}, **code)
    write_lock(ConfigSource(config), Executor(1))
    manifest = generate(config, locked=True).manifest
    assert generate(config, locked=True).manifest == manifest
    assert "someone" not in json.dumps(manifest)
    assert str(tmp_path) not in json.dumps(manifest)
    (config.parent / file).write_text("2")
    for locked in (False, True):
        with pytest.raises(bg.BasicGymError, match=f"{Path(file).name} has changed"):
            generate(config, locked=locked)
    assert rewards(generate(config, force=True)) == {2}


def test_a_module_whose_name_is_computed_is_seen(project):
    top = "V = importlib.import_module('rates_' + str(7)).V"
    config = project("V", {"rates_7.py": "V = 1"}, top)
    generate(config)
    (config.parent / "rates_7.py").write_text("V = 22")
    with pytest.raises(bg.UsageError, match=r"rates_7.py has changed"):
        generate(config)
    assert rewards(generate(config, force=True)) == {22}


@pytest.mark.parametrize("options", [{"workers": 2}, {"ray": "local", "workers": 1}])
def test_a_file_that_only_a_worker_opens_is_seen(project, options):
    files = {f"days/{day}.txt": "1" for day in range(400)}
    pay = "(HERE / 'days' / f'{int(self.draw * 400)}.txt').read_text()"
    config = project(pay, files, episodes=64, output={"rows_per_file": 8})
    dataset = generate(config, **options)
    days = {f"days/{int(draw * 400)}.txt" for draw in dataset.to_numpy()["obs"][:, 0]}
    assert set(dataset.manifest["files_read"]) == days
    last = f"days/{int(dataset.to_numpy()['obs'][40, 0] * 400)}.txt"
    (config.parent / last).write_text("2")
    with pytest.raises(bg.UsageError, match=f"{last} has changed"):
        generate(config)


def test_a_new_file_under_a_pattern_is_seen(project):
    init = "self.v = min(float(f.read_text()) for f in HERE.glob('d/*'))"
    config = project("self.v", {"d/a": "1"}, init=init)
    generate(config)
    (config.parent / "d/b").write_text("5")
    with pytest.raises(bg.UsageError, match="d/b is new"):
        generate(config)


def test_the_replay_sees_what_no_event_reports(project, monkeypatch):
    top = "V = pa.OSFile(str(HERE / 'v')).read()[0] + int(os.environ['BONUS'])"
    config = project("V", {}, top)
    for value, bonus in ((1, "0"), (2, "0"), (1, "1")):
        (config.parent / "v").write_bytes(bytes([value]))
        monkeypatch.setenv("BONUS", bonus)
        if not Path("out").exists():
            write_lock(ConfigSource(config), Executor(1))
            generate(config)
            continue
        for locked in (False, True):
            with pytest.raises(bg.UsageError, match="now gives another reward in episodes 0 to"):
                generate(config, locked=locked)


def test_inputs_are_watched_whether_or_not_they_are_read(project):
    config = project("1", {"data/deep/a.bin": "1"}, inputs=["data/"])
    generate(config)
    (config.parent / "data/b.bin").write_text("1")
    with pytest.raises(bg.UsageError, match=r"data/b.bin is new"):
        generate(config)
    (config.parent / "data/deep/a.bin").write_text("2")
    with pytest.raises(bg.UsageError, match=r"data/deep/a.bin has changed"):
        generate(config)
    shutil.rmtree(config.parent / "data")
    with pytest.raises(bg.ConfigError, match=r"inputs.0: there is no file or folder 'data/'"):
        generate(config)


@pytest.mark.parametrize(
    "code",
    [
        {"step": "with open(self.path, 'a') as log: log.write('.')", "path": "log.txt"},
        {"init": "Path(path, f'{os.urandom(4).hex()}.csv').write_text('.')", "path": "logs"},
        {"init": "f = HERE / 'cache'; f.read_text() if f.exists() else f.write_text('1')"},
        {"init": "f = Path(path); f.write_text(f.read_text() + '.')", "path": "log.txt"},
        {"top": "NOTE = 'log.txt'"},
    ],
)
def test_logs_and_caches_are_no_inputs(project, code):
    config = project("1", {"log.txt": "old", "logs/old.csv": "old"}, **code)
    manifest = generate(config).manifest
    (config.parent / "log.txt").write_text("cleared")
    assert [generate(config).manifest for _ in range(2)] == [manifest, manifest]


@pytest.mark.parametrize("edit", ["Path(self.path).write_text('2')", "os.system('echo 2 > v.txt')"])
def test_an_edit_during_the_run_fails_it(project, edit):
    # Only the run itself, and none of the checks, reaches this episode.
    late = generate(project("1", {}, episodes=64)).to_numpy()["obs"][40, 0]
    shutil.rmtree("out")
    step = f"if abs(self.draw - {late}) < 1e-7: {edit}"
    config = project(
        "Path(self.path).read_text()", {"v.txt": "1"}, step=step, path="v.txt", episodes=64
    )
    with pytest.raises(bg.BasicGymError, match=r"v.txt changed during the run"):
        generate(config)
    assert not Path("out").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_path_in_args_is_the_file_beside_the_config(project, tmp_path, workers):
    pay, small = "Path(self.path).read_text()", {"rows_per_file": 5}
    config = project(pay, {"v.txt": "1"}, path="v.txt", output=small)
    (tmp_path / "v.txt").write_text("99")
    assert rewards(generate(config, workers=workers)) == {1}
    assert Path.cwd() == tmp_path


@pytest.mark.parametrize("built_in", [True, False])
def test_a_dataset_of_data_version_1_is_up_to_date_while_its_rows_hold(project, built_in):
    config = project("1", {}, **({"env": "Graph-v0"} if built_in else {}))
    manifest = sealed(generate(config).manifest | {"data_version": 1})
    Path("out/_manifest.json").write_text(json.dumps(manifest))
    assert generate(config).manifest == manifest
    if not built_in:
        Path("out/_manifest.json").write_text(json.dumps(sealed(manifest | {"digest": "0" * 32})))
        with pytest.raises(bg.UsageError, match="the data version was 1"):
            generate(config)


@pytest.mark.parametrize(
    "read",
    [
        "pandas.read_parquet(HERE / 'data' / 'v.parquet')",
        "pandas.read_parquet(f'{HERE}/data')",
        "pyarrow.parquet.ParquetFile(HERE / 'data/v.parquet').read()",
    ],
)
def test_a_parquet_file_is_seen_though_no_replayed_episode_shows_the_edit(project, read):
    config = project(f"len({read})", {"data/_note": ""}, top="import pandas, pyarrow.parquet")
    file = config.parent / "data/v.parquet"
    pd.DataFrame({"v": [1]}).to_parquet(file)
    assert generate(config).manifest == generate(config).manifest
    pd.DataFrame({"v": [2]}).to_parquet(file)
    with pytest.raises(bg.UsageError, match=r"data/v.parquet has changed"):
        generate(config)
