"""A real S3 server on the loopback address."""

import json
import os
import signal
import time
import uuid
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer

import basicgym_cli as bg
from support import CONFIGS, assert_same_rows, contents, run, run_json, started, write_config

SETTINGS = {"episodes": 6400, "env": "BasicEnv", "output": {"rows_per_file": 2000}}


@pytest.fixture(scope="module")
def server():
    moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    moto.start()
    yield f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
    moto.stop()


@pytest.fixture
def bucket(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server)
    return boto3.resource("s3", endpoint_url=server).create_bucket(Bucket=uuid.uuid4().hex)


def address(bucket):
    return f"s3://{bucket.name}/logs?region=us-east-1"


def keys(bucket, prefix=""):
    return [item.key for item in bucket.objects.filter(Prefix=prefix) if item.key[-1] != "/"]


def test_a_dataset_is_written_read_verified_and_replaced(bucket):
    remote, local = bg.generate(SETTINGS, address(bucket)), bg.generate(SETTINGS, "local")
    assert remote.manifest == local.manifest
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in json.dumps(remote.manifest)
    assert_same_rows(bg.load(address(bucket)).to_numpy(), local.to_numpy())
    assert run_json("verify", address(bucket), "--replay")["ok"]
    bucket.put_object(Key="logs/notes.txt", Body=b"mine")
    with pytest.raises(bg.UsageError, match="force=True"):
        bg.generate(SETTINGS | {"episodes": 5}, address(bucket))
    bg.generate(SETTINGS | {"episodes": 5}, address(bucket), force=True)
    assert keys(bucket) == ["logs/_manifest.json", "logs/notes.txt", "logs/part-00000.parquet"]


@pytest.mark.parametrize("stage", [".logs.partial/", "logs/"])
def test_a_killed_run_is_no_dataset_and_resumes(bucket, tmp_path, stage):
    config = write_config(tmp_path / "c.yaml", **SETTINGS)
    with started("generate", config, "-o", address(bucket)) as process:
        while len(keys(bucket, stage)) < 9:
            assert process.poll() is None
            time.sleep(0.001)
        os.killpg(process.pid, signal.SIGKILL)
    with pytest.raises(bg.BasicGymError):
        bg.load(address(bucket))
    assert "resuming" in run("generate", config, "-o", address(bucket)).stderr
    assert bg.load(address(bucket)).manifest == bg.generate(config, "local").manifest
    assert run_json("verify", address(bucket))["ok"]
    assert not keys(bucket, ".logs")


def test_ray_writes_a_suite_to_the_store(bucket):
    run(
        "generate",
        CONFIGS / "graph.yaml",
        "--set",
        "sweep.seed=[0, 1]",
        "--ray",
        "local",
        "-o",
        address(bucket),
    )
    assert len(bg.evaluate(address(bucket))) == 2 * 10


def test_a_missing_bucket_is_a_clear_error(bucket):
    missing = address(bucket).replace(bucket.name, "missing")
    assert "missing" in run("generate", CONFIGS / "graph.yaml", "-o", missing, code=1).stderr


@pytest.mark.parametrize("episodes", [50, 6400])
def test_a_damaged_object_is_refused(bucket, episodes):
    dataset = bg.generate({"episodes": episodes, "env": "BasicEnv"}, address(bucket), workers=1)
    part = bucket.Object("logs/part-00000.parquet")
    data = bytearray(part.get()["Body"].read())
    data[len(data) // 2] ^= 64
    part.put(Body=bytes(data))
    for read in (dataset, bg.load(address(bucket)).select([1])):
        with pytest.raises(bg.DatasetError, match=r"part-00000\.parquet is damaged"):
            read.to_numpy()


def test_names_that_differ_after_a_hash_sign_are_two_datasets(bucket):
    for seed in (1, 2):
        place = address(bucket).replace("logs", f"run%23{seed}")
        made = bg.generate({"episodes": 2, "env": "Graph-v0", "seed": seed}, place, force=True)
    assert {key.partition("/")[0] for key in keys(bucket)} == {"run#1", "run#2"}
    assert made.path == f"s3://{bucket.name}/run%232"


def test_a_part_too_large_for_one_copy_is_uploaded_in_pieces(bucket, monkeypatch):
    monkeypatch.setattr("basicgym_cli.dataset.store._LARGEST_COPY", 1000)
    config = {"episodes": 50, "env": "BasicEnv"}
    remote, local = (bg.generate(config, out, workers=1) for out in (address(bucket), "local"))
    assert_same_rows(remote.to_numpy(), local.to_numpy())


def test_a_dataset_copied_to_the_top_of_a_bucket_opens(bucket, make):
    local = make("Graph-v0")
    for name, content in contents(Path(local.path)).items():
        bucket.put_object(Key=name, Body=content)
    assert bg.load(address(bucket).replace("/logs", "")).to_arrow().equals(local.to_arrow())
