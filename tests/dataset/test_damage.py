"""Damaged files never pass as whole."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import basicgym_cli as bg
from basicgym_cli.dataset import integrity
from basicgym_cli.dataset.store import Location
from support import run, run_json

CONFIG = {"episodes": 96, "env": "BasicEnv", "output": {"rows_per_file": 320}}
FIRST, SECOND = "part-00000.parquet", "part-00001.parquet"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return bg.generate(CONFIG, tmp_path_factory.mktemp("whole") / "data").path


def swap(one, other):
    spare = one.rename(one.with_name("spare"))
    other.rename(one)
    spare.rename(other)


DAMAGE = {
    f"{SECOND} is damaged": lambda d: (d / SECOND).write_bytes((d / SECOND).read_bytes()[:-9]),
    f"{SECOND} is missing": lambda d: (d / SECOND).unlink(),
    f"{FIRST} is swapped": lambda d: swap(d / FIRST, d / SECOND),
    "copy.parquet is extra": lambda d: shutil.copy(d / FIRST, d / "copy.parquet"),
    "_manifest.json is missing": lambda d: (d / "_manifest.json").unlink(),
    "_manifest.json is damaged": lambda d: (d / "_manifest.json").write_text("{"),
}


@pytest.mark.parametrize("finding", DAMAGE)
def test_verify_names_the_file(whole, tmp_path, finding):
    DAMAGE[finding](shutil.copytree(whole, tmp_path / "copy"))
    assert finding in run_json("verify", "copy", code=1)["problems"][0]
    if "extra" not in finding:
        with pytest.raises(bg.DatasetError):
            bg.load("copy").to_numpy()
        with pytest.raises(bg.BasicGymError):
            bg.generate(CONFIG, "copy")


@settings(max_examples=200)
@given(st.sampled_from([SECOND, "_manifest.json"]), st.randoms(), st.integers(0, 7))
def test_no_flipped_bit_passes(whole, name, random, bit):
    folder = shutil.copytree(whole, Path(tempfile.mkdtemp(dir="."), "copy"))
    data = bytearray((folder / name).read_bytes())
    data[random.randrange(len(data))] ^= 1 << bit
    (folder / name).write_bytes(data)
    try:
        problems = integrity.problems(Location.of(folder))
    except bg.DatasetError as error:
        problems = [str(error)]
    if not problems:  # a seventeenth digit can change and leave the number the same
        assert json.loads(data) == bg.load(whole).manifest
        return
    with pytest.raises(bg.BasicGymError):
        bg.generate(CONFIG, folder)
    if name == SECOND:
        with pytest.raises(bg.DatasetError, match=f"{SECOND} is damaged"):
            bg.load(folder).to_arrow()


def test_an_edited_true_value_is_not_evaluated_against(make):
    dataset = make("Graph-v0", targets={"t": "greedy"})
    dataset.manifest["true_values"]["t"]["value"] += 1
    Path(dataset.path, "_manifest.json").write_text(json.dumps(dataset.manifest))
    with pytest.raises(bg.DatasetError, match="damaged or was edited"):
        bg.evaluate(dataset.path)


def test_force_mends_a_damaged_dataset(whole, tmp_path):
    (shutil.copytree(whole, tmp_path / "copy") / FIRST).write_bytes(b"")
    assert bg.generate(CONFIG, "copy", force=True).manifest == bg.load(whole).manifest
    run("verify", "copy")


def test_swapped_members_of_a_suite_are_named(tmp_path):
    bg.generate(CONFIG | {"sweep": {"seed": [0, 1]}}, "suite")
    swap(tmp_path / "suite/seed-0", tmp_path / "suite/seed-1")
    assert "seed-0 is swapped" in run("verify", "suite", code=1).stdout
