"""The commands as functions, and what a notebook or a type checker makes of them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import basicgym_cli as bg
from basicgym_cli.cli.commands import app
from basicgym_cli.core.progress import VisibleProgress
from support import ROOT, flip_a_bit, ref, run, run_json

SUITE = {
    "env": "Graph-v0",
    "episodes": 10,
    "variants": {"random": {"behavior": "uniform"}, "best": {"behavior": "expert"}},
}


def test_every_command_has_its_function():
    import basicgym_cli.reports.page  # noqa: F401  (a subpackage must not hide a function)

    for command in app.registered_commands:
        assert callable(getattr(bg, command.name)), command.name
        assert getattr(bg, command.name).__doc__
        assert command.name in dir(bg)


def test_from_a_preset_to_a_report():
    assert "graph" in bg.list()["presets"]
    assert "episodes" in bg.schema()["properties"]
    config, small = bg.init("graph"), {"episodes": 40}
    assert bg.check(config, set=small).estimate.rows > 40
    lock = json.loads(bg.lock(config, set=small, workers=1).read_text())
    dataset = bg.generate(config, set=small, locked=True, workers=1)
    assert bg.inspect(dataset) == run_json("inspect", dataset.path)
    assert bg.inspect(dataset.path)["digest"] == lock["datasets"][0]["digest"]
    assert bg.verify(dataset, replay=True, workers=1).ok
    assert "<html" in bg.report(dataset.path, estimators=["pdis"]).read_text()


def test_failures_raise(make):
    dataset = make("Graph-v0")
    flip_a_bit(Path(dataset.path, "part-00000.parquet"), 50)
    with pytest.raises(bg.DatasetError, match=r"part-00000\.parquet is damaged"):
        bg.verify(dataset.path)
    with pytest.raises(bg.DatasetError, match=r"run `bg\.verify`"):
        dataset.to_numpy()
    Path("bad.py").write_text("def act(obs):\n    raise RuntimeError('use --force')\n")
    behavior = {"type": "python", "class": "bad.py:act"}
    with pytest.raises(bg.UserCodeError, match="use --force"):
        bg.check({"env": "CartPole-v1", "episodes": 2, "behavior": behavior})


def test_advice_is_in_the_callers_words(make):
    Path("a--force.yaml").write_text("{env: Graph-v0, episodes: 3}")
    bg.generate("a--force.yaml")
    with pytest.raises(bg.UsageError, match=r"(?s)a--force holds.*Pass force=True to"):
        bg.generate("a--force.yaml", set={"seed": 1})
    assert "Pass --force to" in run("generate", "a--force.yaml", "--set", "seed=1", code=2).stderr
    with pytest.raises(bg.UsageError, match=re.escape("`bg.lock('a--force.yaml')`")):
        bg.generate("a--force.yaml", locked=True)
    with pytest.raises(bg.UsageError, match="config=") as error:
        bg.verify(make({"class": ref("envs:Walk")}, 3), replay=True)
    assert "--" not in str(error.value)


def test_a_suite_is_indexed_by_name():
    suite = bg.generate(SUITE, "suite", workers=1)
    assert suite.names == ["random", "best"]
    assert suite["best"].path == suite[1].path
    assert "best" in suite
    assert "worst" not in suite
    assert [name for name, _ in suite.items()] == suite.names
    with pytest.raises(KeyError, match="Did you mean 'best'"):
        suite["bets"]


def test_a_notebook_shows_names_as_text():
    name = "<img src=x onerror=alert(1)>"
    suite = bg.generate(SUITE | {"targets": {"careful": "uniform"}}, name, workers=1)
    page, part = suite._repr_html_(), suite["best"][:4]._repr_html_()
    assert "&lt;img" in page
    assert "<img" not in page
    assert all(word in page for word in ("random", "best", "careful", "Graph-v0"))
    assert all(word in part for word in ("4 episodes selected", "careful", "next_obs"))


@pytest.mark.parametrize("where", ["notebook", "terminal", "log"])
def test_progress_shows_where_someone_watches(make, monkeypatch, capsys, where):
    monkeypatch.setattr(VisibleProgress, "quiet_seconds", 0)
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    if where == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
        monkeypatch.setenv("TERM", "xterm")
    make("Graph-v0")
    assert ("steps/s" in "".join(capsys.readouterr())) == (where != "log")


SCRIPT = """
from pathlib import Path

import basicgym_cli as bg


def mean_return(dataset: bg.Dataset) -> float:
    return float(sum(episode.reward.sum() for episode in dataset)) / len(dataset)


def tiers() -> bg.Suite:
    return bg.generate("tiers.yaml")


dataset = bg.generate({"env": "CartPole-v1", "episodes": 9}, Path("poles"), set={"seed": 1})
train, held_out = dataset.split(0.8, seed=0)
first: bg.Episode = bg.load("poles")[0]
score: float = dataset.normalized_score(mean_return(train[train.returns() > 20]))
print(dataset.to_numpy()["obs"].shape, dataset[3].obs, first.action, len(dataset.to_torch()))
print(bg.generate("tiers.yaml")["medium"].to_d4rl(), [mean_return(one) for one in tiers()])
print(bg.load_suite("tiers")["medium"].to_d3rlpy(), dataset.make_env().reset())
print(bg.value("a.yaml").value + bg.check("a.yaml").estimate.rows, bg.evaluate(dataset))
print(bg.verify(dataset).ok, bg.report(dataset).name, bg.export(train, "a-v0"), bg.list())
bg.generat  # type: ignore[attr-defined]
dataset.to_nunpy  # type: ignore[attr-defined]
"""


def test_a_script_passes_strict_mypy():
    Path("script.py").write_text(SCRIPT)
    skipped = "torch.*,d3rlpy.*,ray.*,minari.*,numba.*,pyarrow.*,stable_baselines3.*,onnx.*"
    Path("mypy.ini").write_text(f"[mypy]\n[mypy-{skipped}]\nfollow_imports = skip\n")
    # As for an installed package, mypy uses our types and reports on the script alone.
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "script.py"]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"MYPYPATH": str(ROOT)}
    )
    assert result.returncode == 0, result.stdout
