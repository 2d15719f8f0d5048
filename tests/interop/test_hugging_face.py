import numpy as np
import pandas as pd
import pytest

import datasets
from support import user_env

WAYS = {
    "folder": lambda path: datasets.load_dataset(path, split="train"),
    "stream": lambda path: datasets.load_dataset(path, split="train", streaming=True),
    "files": lambda path: datasets.load_dataset("parquet", data_files=f"{path}/*.parquet")["train"],
    "data_dir": lambda path: datasets.load_dataset(
        "parquet", data_dir=path, on_bad_files="skip", split="train"
    ),
    "from_parquet": lambda path: datasets.Dataset.from_parquet(f"{path}/*.parquet"),
}


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("env", "config"),
    [
        (user_env("Sampler"), {}),
        (user_env("Walk"), {"record": ["info"], "output": {"rows_per_file": 20}}),
        ("Pendulum-v1", {"behavior": "expert", "max_steps": 3}),
    ],
    ids=["images", "info", "no pscore"],
)
def test_datasets_loads_equal_values(make, way, env, config):
    dataset = make(env, 20, **config)
    theirs = list(WAYS[way](dataset.path))
    assert len(theirs) == dataset.manifest["rows"]
    np.testing.assert_equal(theirs, dataset.to_arrow().to_pylist())


@pytest.mark.filterwarnings("ignore:.*fastparquet")
def test_fastparquet_reads_an_image(make):
    dataset = make(user_env("Sampler", observations="image"), 20)
    cells = pd.read_parquet(dataset.path, engine="fastparquet")["obs"]
    np.testing.assert_array_equal(np.ravel(list(cells)), dataset.to_numpy()["obs"].ravel())
