"""Every read is checked, at a cost in proportion to what it reads."""

import json
import shutil
from pathlib import Path

import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

import basicgym_cli as bg
from basicgym_cli.dataset.checked_file import BLOCK_BYTES
from basicgym_cli.dataset.models import sealed
from support import assert_same_rows, flip_a_bit, run

PART = "part-00000.parquet"
CONFIG = {"episodes": 40_000, "env": "BasicEnv", "output": {"rows_per_file": 10**9}}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """One file of several row groups and many blocks."""
    return bg.generate(CONFIG, tmp_path_factory.mktemp("whole") / "data", workers=1)


@pytest.fixture
def copy(whole, tmp_path):
    return shutil.copytree(whole.path, tmp_path / "copy")


def without_blocks(folder):
    """As release 0.1.0 wrote it."""
    manifest = json.loads((folder / "_manifest.json").read_text())
    del manifest["files"][0]["blocks"]
    (folder / "_manifest.json").write_text(json.dumps(sealed(manifest)))


@pytest.mark.parametrize("prepare", [lambda _: None, without_blocks])
@pytest.mark.parametrize(
    "read",
    [
        lambda dataset: dataset.select(range(100)).to_numpy(),
        lambda dataset: dataset.select([3, 39_999]).to_pandas(),
        lambda dataset: next(dataset.batches()),
    ],
)
def test_a_selection_refuses_a_flipped_bit(whole, copy, prepare, read):
    prepare(copy)
    assert_same_rows(bg.load(copy).select([7]).to_numpy(), whole.select([7]).to_numpy())
    flip_a_bit(copy / PART, 1_500_000)
    with pytest.raises(bg.DatasetError, match=f"{PART} is damaged"):
        read(bg.load(copy))


@settings(max_examples=25)
@given(
    st.floats(0, 1, exclude_max=True), st.integers(0, 39_999), st.sampled_from(["reward", "obs"])
)
def test_a_read_is_right_or_refused(whole, share, episode, name):
    expected, file = whole.select([episode]).to_numpy([name]), Path(whole.path, PART)
    flip_a_bit(file, at := int(share * file.stat().st_size))
    try:
        with pytest.raises(bg.DatasetError):  # also by a dataset that has read the file before
            whole.to_arrow()
        assert_same_rows(whole.select([episode]).to_numpy([name]), expected)
    except bg.DatasetError as error:
        assert PART in str(error)
    finally:
        flip_a_bit(file, at)


def test_a_selection_checks_little_more_than_it_reads(whole, monkeypatch):
    hashed, checksum = [], xxhash.xxh3_64_hexdigest
    monkeypatch.setattr(xxhash, "xxh3_64_hexdigest", lambda b: hashed.append(len(b)) or checksum(b))
    whole.select(range(100)).to_numpy(["reward"])
    assert 0 < sum(hashed) <= 6 * BLOCK_BYTES < whole.metadata.files[0].bytes / 3


@pytest.mark.parametrize("change", ["swap", "replace"])
def test_a_suite_refuses_a_dataset_under_another_name(tmp_path, change):
    config = {"episodes": 3, "env": "Graph-v0", "sweep": {"env.slip": [0, 0.5]}}
    suite = bg.generate(config, "suite", workers=1)
    one, other = (Path(dataset.path) for dataset in suite)
    one.rename("spare")
    if change == "swap":
        other.rename(one)
        Path("spare").rename(other)
    else:
        bg.generate({"episodes": 3, "env": "Graph-v0", "seed": 1}, "another", workers=1)
        Path("another").rename(one)
    for read in (lambda: suite[0], lambda: list(bg.load_suite("suite")), lambda: bg.load(one)):
        with pytest.raises(bg.DatasetError, match="slip-0 is swapped or replaced"):
            read()
    assert "swapped" in run("inspect", "suite", code=1).stderr
    assert bg.load("spare" if change == "replace" else other.rename("out")).n_episodes == 3


@pytest.mark.parametrize("name", ["_suite.json", "seed-1/_manifest.json"])
def test_inspect_refuses_an_edited_manifest(name):
    bg.generate({"episodes": 3, "env": "Graph-v0", "sweep": {"seed": [0, 1]}}, "suite", workers=1)
    file = Path("suite", name)
    file.write_text(file.read_text().replace('"seed": 1', '"seed": 2'))
    assert f"{name} is damaged or was edited" in run("inspect", "suite", code=1).stderr
