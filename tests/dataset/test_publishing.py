"""Replacing a dataset never costs the user a file of their own."""

import os
import shutil
import signal
from pathlib import Path

import pytest

import basicgym_cli as bg
from support import contents

OLD = {"episodes": 4, "env": "Graph-v0", "output": {"rows_per_file": 8}}
NEW = OLD | {"seed": 1}
MINE = {"notes.txt": b"mine", "plots/a.png": b"a picture"}


@pytest.fixture
def out(tmp_path):
    bg.generate(OLD, "out", workers=1)
    (tmp_path / "out/plots").mkdir()
    for name, content in MINE.items():
        (tmp_path / "out" / name).write_bytes(content)
    return tmp_path / "out"


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("interrupt", [press_ctrl_c, raise_interrupt])
@pytest.mark.parametrize("at", range(4))
def test_ctrl_c_at_any_rename_leaves_the_users_files_in_place(out, monkeypatch, interrupt, at):
    rename, renames = os.rename, iter(range(99))

    def interrupted_rename(*paths):
        rename(*paths)
        if next(renames) == at:
            interrupt()

    monkeypatch.setattr(os, "rename", interrupted_rename)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        bg.generate(NEW, out, force=True, workers=1)
    signal.signal(signal.SIGINT, previous)
    assert MINE.items() <= contents(out).items()
    assert len(bg.load(out).to_numpy()["step"]) == 16


def test_after_a_kill_the_partial_folder_holds_nothing_of_the_users(out, tmp_path):
    out.rename("out.replaced-by-basicgym")  # as a kill just after the swap leaves it
    shutil.copytree(bg.generate(NEW, "new", workers=1).path, out)
    bg.generate(NEW, out, force=True, workers=1)
    assert contents(out) == contents(tmp_path / "new") | MINE
    assert sorted(os.listdir()) == ["new", "out"]


def test_force_works_without_chown(out, monkeypatch):
    monkeypatch.delattr(os, "chown")
    assert bg.generate(NEW, out, force=True, workers=1).manifest["config"]["seed"] == 1


@pytest.mark.parametrize("kept", [0, 200])
def test_force_replaces_a_dataset_whose_manifest_was_cut_short(out, tmp_path, kept):
    os.truncate(out / "_manifest.json", kept)
    with pytest.raises(bg.DatasetError, match="force=True"):
        bg.generate(OLD, out, workers=1)
    for folder in (out, "clean"):
        bg.generate(OLD | {"episodes": 1}, folder, force=True, workers=1)
    assert contents(out) == contents(tmp_path / "clean") | MINE


def test_force_spares_the_parts_of_another_tool(tmp_path):
    Path("theirs").mkdir()
    Path("theirs/_manifest.json").write_text("{}")
    Path("theirs/part-00000.parquet").write_text("theirs")
    with pytest.raises(bg.UsageError, match="delete the folder yourself"):
        bg.generate(OLD, "theirs", force=True, workers=1)
    assert len(contents(tmp_path / "theirs")) == 2


def test_a_suite_with_a_damaged_index_is_not_told_to_use_force():
    config = OLD | {"sweep": {"seed": [0, 1]}}
    bg.generate(config, "suite", workers=1)
    os.truncate("suite/_suite.json", 50)
    with pytest.raises(bg.UsageError, match="delete the folder yourself") as error:
        bg.generate(config, "suite", workers=1)
    assert "force" not in str(error.value)
