"""The stored format and the ways to read it."""

import json
import shutil
from pathlib import Path

import duckdb
import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basicgym_cli as bg
from support import EPSILON, TRUNCATED, assert_same_rows, returns, run, user_env

pytestmark = pytest.mark.filterwarnings("ignore:.*(fastparquet|future.infer_string)")
STORED = Path(__file__).parents[1] / "stored"
FILES = {"rows_per_file": 300}


@pytest.fixture(scope="module")
def ragged(tmp_path_factory):
    config = {"env": "CartPole-v1", "episodes": 200, "output": FILES}
    return bg.generate(config, tmp_path_factory.mktemp("ragged") / "data")


def test_columns_and_their_types(make):
    env = {"id": "BasicEnv", "state_dim": 1, "action_dim": 1}
    targets = {"a": TRUNCATED, "b": "greedy"}
    dataset = make(env, targets=targets, truth={"episodes": 2}, record=["expected_reward", "state"])
    assert [(f.name, str(f.type)) for f in pq.read_table(dataset.path).schema] == [
        *[("episode", "int64"), ("step", "int32"), ("obs_0", "float"), ("action_0", "float")],
        *[("reward", "double"), ("next_obs_0", "float"), ("terminated", "bool")],
        *[("truncated", "bool"), ("pscore", "double"), ("pscore_a", "double")],
        *[("center_a_0", "float"), ("center_b_0", "float"), ("state_0", "double")],
        ("expected_reward", "double"),
    ]


@pytest.mark.parametrize("compression", ["snappy", "lz4", "zstd", "gzip", "brotli", "none"])
@pytest.mark.parametrize("env", ["Racetrack-v0", "FrozenLake-v1", "BasicEnv", "Blackjack-v1"])
def test_pandas_duckdb_and_polars_read_equal_values(make, env, compression):
    dataset = make(env, 70, max_steps=30, output={**FILES, "compression": compression})
    ours, files = dataset.to_pandas(), f"{dataset.path}/*.parquet"
    pd.testing.assert_frame_equal(pd.read_parquet(dataset.path), ours)
    pd.testing.assert_frame_equal(pd.read_parquet(dataset.path, engine="fastparquet"), ours)
    pd.testing.assert_frame_equal(duckdb.read_parquet(files).df(), ours)
    pd.testing.assert_frame_equal(pl.read_parquet(files).to_pandas(), ours)


@pytest.mark.parametrize("kind", ["int8", "uint8", "int32", "uint32", "int64"])
@pytest.mark.parametrize("bits", [1, 20, 27, 30, 63])
def test_fastparquet_reads_whole_numbers_of_any_width(make, kind, bits):
    class Counts(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, min(2**bits, np.iinfo(kind).max), (2,), kind)
        action_space = gymnasium.spaces.Discrete(3)

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return self.step(0)[0], {}

        def step(self, action):
            high = self.observation_space.high
            return self.np_random.integers(0, high, dtype=kind, endpoint=True), 0, False, False, {}

    dataset = make({"class": Counts}, 5, max_steps=60)
    theirs = pd.read_parquet(dataset.path, engine="fastparquet")
    pd.testing.assert_frame_equal(theirs, dataset.to_pandas())


def test_other_readers_get_an_image_as_its_values_in_order(make):
    dataset = make(user_env("Sampler"), output={"rows_per_file": 50})
    flat, files = dataset.to_numpy()["obs_image"].reshape(-1, 72), f"{dataset.path}/*.parquet"
    np.testing.assert_array_equal(np.stack(duckdb.read_parquet(files).df()["obs_image"]), flat)
    np.testing.assert_array_equal(pl.read_parquet(files)["obs_image"].to_list(), flat)
    np.testing.assert_array_equal(np.stack(pd.read_parquet(dataset.path)["obs_image"]), flat)


def test_the_three_converters_agree(ragged):
    rows, frame = ragged.to_numpy(), ragged.to_pandas()
    np.testing.assert_array_equal(rows["obs"], frame[[f"obs_{i}" for i in range(4)]])
    assert ragged.to_arrow().equals(pq.read_table(ragged.path))
    assert all(array.flags.writeable for array in rows.values())


@given(st.lists(st.integers(0, 199), max_size=30, unique=True))
def test_select_gives_exactly_those_episodes(ragged, chosen):
    rows, selection = ragged.to_numpy(), ragged.select(episodes=chosen)
    wanted = np.isin(rows["episode"], chosen)
    assert_same_rows(selection.to_numpy(), {name: values[wanted] for name, values in rows.items()})
    assert len(selection.to_pandas()) == wanted.sum()


def test_select_reads_only_the_files_that_it_needs(ragged, tmp_path):
    copy = shutil.copytree(ragged.path, tmp_path / "copy")
    (copy / ragged.manifest["files"][-1]["name"]).unlink()
    assert set(bg.load(copy).select(episodes=range(3)).to_numpy()["episode"]) == {0, 1, 2}
    with pytest.raises(bg.DatasetError, match="missing"):
        bg.load(copy).to_numpy()
    with pytest.raises(bg.UsageError, match="no episode 200"):
        ragged.select(episodes=range(150, 201))
    with pytest.raises(bg.UsageError, match="episode 5 is listed twice"):
        ragged.select(episodes=[5, 3, 5])


def test_the_manifests_summary_matches_the_rows(make):
    targets = {"t": {**EPSILON, "epsilon": 0.9}}
    dataset = make(
        "CartPole-v1", 300, max_steps=25, targets=targets, truth={"episodes": 2}, output=FILES
    )
    rows, summary = dataset.to_numpy(), dataset.manifest["summary"]
    sample = returns(rows)
    assert summary["return"] == pytest.approx(
        {"mean": sample.mean(), "std": sample.std(ddof=1), "min": sample.min(), "max": 25}
    )
    assert summary["ends"]["terminated"] == rows["terminated"].sum()
    weights = np.exp(np.bincount(rows["episode"], np.log(rows["pscore_t"] / rows["pscore"])))
    assert summary["effective_sample_size"]["t"] == pytest.approx(
        weights.sum() ** 2 / (weights @ weights)
    )


def test_the_manifest_holds_no_absolute_path_and_no_credential(tmp_path):
    (tmp_path / "my.py").write_text(
        "import gymnasium\ndef make(**_): return gymnasium.make('CartPole-v1')"
    )
    args = {"api_key": "hunter2", "url": "s3://me:hunter2@host/x", "data": "/srv/private/x.csv"}
    config = {"episodes": 1, "env": {"class": f"{tmp_path}/my.py:make", "args": args}}
    args |= {"tokenizer": "bpe", "author": "me", "hf_token": "hunter2"}
    text = json.dumps(bg.generate(config, tmp_path / "out").manifest)
    assert '"tokenizer": "bpe", "author": "me"' in text
    assert not any(secret in text for secret in ("hunter2", str(tmp_path), "/srv/private"))


def test_reading_runs_no_code_that_the_dataset_names(tmp_path):
    script = tmp_path / "my.py"
    script.write_text("import gymnasium\ndef make(): return gymnasium.make('CartPole-v1')")
    bg.generate(
        {
            "episodes": 4,
            "env": {"class": "my.py:make"},
            "targets": {"t": "uniform"},
            "truth": {"episodes": 2},
        },
        "out",
    )
    script.write_text("open('ran', 'w')")
    for command in ("inspect", "verify", "evaluate"):
        run(command, "out")
    assert "--config" in run("verify", "out", "--replay", code=2).stderr
    assert not (tmp_path / "ran").exists()


def test_a_stored_dataset_of_format_1_opens_whole():
    dataset = bg.load(STORED / "format-1")
    expected = pl.read_csv(STORED / "format-1.csv").to_pandas()
    frame = dataset.to_pandas()
    pd.testing.assert_frame_equal(frame, expected.astype(frame.dtypes), check_exact=True)
    assert dataset.to_d3rlpy().transition_count == len(expected)
    assert len(bg.evaluate(dataset)) == 10
    run("verify", dataset.path)


def test_a_stored_dataset_of_format_2_opens_whole():
    dataset = bg.load(STORED / "format-2")
    expected = pl.read_csv(STORED / "format-2.csv").to_pandas()
    frame = dataset.to_pandas()
    pd.testing.assert_frame_equal(frame, expected.astype(frame.dtypes), check_exact=True)
    assert list(dataset.manifest["summary"]["members"]) == ["random", "good"]
    run("verify", dataset.path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    manifest = shutil.copytree(STORED / "format-1", tmp_path / "new") / "_manifest.json"
    manifest.write_text(json.dumps({"format_version": 3}))
    with pytest.raises(bg.DatasetError, match=r"format version 3.*upgrade"):
        bg.load(manifest.parent)
