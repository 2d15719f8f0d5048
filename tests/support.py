"""Helpers that tests import."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
CONFIGS = ROOT / "configs"
USER_CODE = Path(__file__).with_name("user_code")
COMMAND = [sys.executable, "-m", "basicgym_cli"]

EPSILON = {"type": "epsilon_greedy", "epsilon": 0.3, "base": "expert"}
TRUNCATED = {"type": "truncated_gaussian", "sigma": 0.5, "base": "expert"}
LINEAR = {"type": "linear", "seed": 1}


def ref(name):
    """'envs:Counter' as a reference to a file in user_code."""
    module, _, attribute = name.partition(":")
    return f"{USER_CODE / module}.py:{attribute}"


def newest(name):
    """Gymnasium's id for a task, which changes between its versions."""
    import gymnasium

    return max(env_id for env_id in gymnasium.registry if env_id.startswith(f"{name}-"))


def user_env(name, **args):
    return {"class": ref(f"envs:{name}"), "args": args}


def run(*arguments, code=0, env=None, **options):
    """The real command in a process of its own, which must exit with `code`."""
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=300,
        **options,
    )
    assert result.returncode == code, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    assert "unexpected" not in result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def write_config(path, **config):
    path.write_text(json.dumps(config))
    return path


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def assert_same_rows(one, other, names=None):
    for name in names or one.keys() | other.keys():
        np.testing.assert_array_equal(one[name], other[name], err_msg=name)


def last_rows(rows):
    return np.flatnonzero(np.append(np.diff(rows["episode"]), 1))


def returns(rows, gamma=1.0):
    return np.bincount(rows["episode"], rows["reward"] * gamma ** rows["step"])


def started(*arguments):
    """The real command, running in a process group of its own, as under a shell."""
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finished_shards(out):
    """When each file that an unfinished run has a receipt for was written."""
    found = {}
    with suppress(FileNotFoundError):  # the run has just published
        for receipt in out.with_name(f".{out.name}.partial").glob("*/receipts/shard-*.json"):
            name = f"part-{int(receipt.stem.rpartition('-')[2]):05d}.parquet"
            found[name] = (receipt.parents[1] / "data" / name).stat().st_mtime_ns
    return found


def flip_a_bit(file, offset):
    with open(file, "r+b") as stream:
        stream.seek(offset)
        flipped = stream.read(1)[0] ^ 64
        stream.seek(offset)
        stream.write(bytes([flipped]))
