"""A real S3 server on the loopback address."""

import json
import os
import signal
import time
import uuid

import boto3
import pytest
from moto.server import ThreadedMotoServer

import basicgym_cli as bg
from support import CONFIGS, assert_same_rows, run, run_json, started, write_config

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
    with pytest.raises(bg.UsageError, match="--force"):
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
    assert len(bg.evaluate(address(bucket))) == 2 * 7


def test_a_missing_bucket_is_a_clear_error(bucket):
    missing = address(bucket).replace(bucket.name, "missing")
    assert "missing" in run("generate", CONFIGS / "graph.yaml", "-o", missing, code=1).stderr
