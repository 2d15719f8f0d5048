"""A path or an address names one place, whichever command gets it."""

import os
from pathlib import Path

import pytest

import basicgym_cli as bg
from support import run, write_config

CONFIG = {"episodes": 2, "env": "Graph-v0"}


@pytest.mark.parametrize(
    ("spelling", "place"),
    [
        ("file://{}/my%20data", "my data"),
        ("FILE:{}/run%231", "run#1"),
        ("file://{}/my data", "my data"),
        ("~/data", "home/data"),
        ("run#1%20", "run#1%20"),
    ],
)
def test_a_dataset_is_written_and_read_at_the_place_meant(tmp_path, monkeypatch, spelling, place):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    address = spelling.format(tmp_path)
    bg.generate(CONFIG, address, workers=1)
    assert Path(place, "_manifest.json").is_file()
    assert bg.load(address).path == str(tmp_path / place)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("s3://bucket/run#1", "%23"),
        ("file:///a/run?x", "%3F"),
        (Path("s3://bucket/run"), "two slashes"),
        ("~nobody-at-all/data", "no user's home"),
    ],
)
def test_an_address_that_would_mean_another_place_is_refused(address, message):
    with pytest.raises(bg.UsageError, match=message):
        bg.generate(CONFIG, address)
    assert not os.listdir()


def test_a_config_may_be_named_by_a_file_address(tmp_path):
    config = write_config(tmp_path / "my config.yaml", **CONFIG)
    assert bg.generate(config.as_uri(), workers=1).path == str(tmp_path / "datasets/my config")


def test_commands_that_write_a_file_read_its_name_as_generate_does(tmp_path):
    bg.generate(CONFIG, "data", workers=1)
    home = {
        "HOME": str(tmp_path / "home"),
        "MPLCONFIGDIR": os.path.expanduser("~/.cache/matplotlib"),
    }
    run("init", "graph", "~/c.yaml", env=home)
    run("report", "data", "-o", "~/r.html", env=home)
    assert {"c.yaml", "r.html"} <= set(os.listdir("home"))
    for command in (["report", "data", "-o"], ["export", "data", "--to=minari", "-o"], ["check"]):
        assert "name a local path" in run(*command, "s3://bucket/x-v0", code=2).stderr
    assert sorted(os.listdir()) == ["data", "home"]
