"""Real runs that are killed, starved of space or started twice."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

import basicgym_cli as bg
from basicgym_cli.dataset import integrity
from basicgym_cli.dataset.store import Location
from support import contents, finished_shards, ref, run, run_json, started, write_config

COMPILED = {"episodes": 64_000, "env": "BasicEnv", "output": {"rows_per_file": 5000}}
CUSTOM = {
    "episodes": 5000,
    "env": {"id": "BasicEnv", "StateTransitionFunction": ref("worlds:DiesOnce")},
    "output": {"rows_per_file": 1000},
}


def assert_whole(folder, digest):
    assert bg.load(folder).manifest["digest"] == digest
    assert integrity.problems(Location.of(folder)) == []


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("settings", [COMPILED, CUSTOM], ids=["threads", "processes"])
def test_a_run_stopped_again_and_again_resumes(tmp_path, settings, stop):
    config, out = write_config(tmp_path / "c.yaml", **settings), tmp_path / "out"
    digest, rng, kept, stops = (
        bg.generate(config, "plain").manifest["digest"],
        random.Random(1),
        {},
        0,
    )
    while stops < 6:
        with started("generate", config, "-o", out, "--workers", 2) as process:
            goal = len(kept) + rng.randint(1, 2)
            while process.poll() is None and len(finished_shards(out)) < goal:
                time.sleep(0.001)
            time.sleep(rng.random() / 500)
            os.killpg(process.pid, stop)
            message = process.communicate()[1]
        assert "Traceback" not in message
        if out.exists():
            break
        assert process.returncode == (130 if stop == signal.SIGINT else -stop)
        assert kept.items() <= finished_shards(out).items()
        kept, stops = finished_shards(out), stops + 1
    assert stops >= 2
    run("generate", config, "-o", out)
    assert_whole(out, digest)
    assert all((out / name).stat().st_mtime_ns == stamp for name, stamp in kept.items())
    assert not (tmp_path / ".out.partial").exists()


# Kills the real command just before its n-th change to the file system.
DIE_AT = """
import itertools, os, sys
count, n = itertools.count(1), int(sys.argv.pop(1))
def hook(event, arguments):
    changes = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
    if changes and "pycache" not in str(arguments) and next(count) == n:
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
import basicgym_cli.__main__
"""


def test_a_kill_at_every_step_of_a_replacement_loses_nothing(tmp_path):
    old = {"episodes": 4, "env": "Graph-v0", "output": {"rows_per_file": 8}}
    config, out = write_config(tmp_path / "c.yaml", **old, seed=1), tmp_path / "out"
    digests = [
        bg.generate(c, name).manifest["digest"] for c, name in ((old, "old"), (config, "new"))
    ]
    (tmp_path / "old/notes.txt").write_text("mine")
    for n in range(1, 200):
        shutil.copytree("old", out)
        command = [sys.executable, "-c", DIE_AT, str(n), "generate", config, "-o", out, "--force"]
        code = subprocess.run([*command, "--workers=1"], capture_output=True).returncode
        if out.exists():
            assert bg.load(out).manifest["digest"] in digests
            assert integrity.problems(Location.of(out), extras=False) == []
        assert bg.generate(config, out, force=True).manifest["digest"] == digests[1]
        assert contents(out) == contents(tmp_path / "new") | {"notes.txt": b"mine"}
        shutil.rmtree(out)
        if code == 0:
            break
        assert code == -9
    assert 15 < n < 199


def test_a_dead_worker_stops_the_run_and_the_next_one_resumes(tmp_path):
    config = write_config(tmp_path / "c.yaml", **CUSTOM)
    (tmp_path / "trigger").touch()
    arguments = ("generate", config, "-o", "out", "--workers", 2)
    assert "a worker process died" in run(*arguments, code=1, env={"TRIGGER": "trigger"}).stderr
    assert not (tmp_path / "out").exists()
    assert "resuming" in run(*arguments).stderr
    assert_whole("out", bg.generate(config, "plain").manifest["digest"])


def test_a_full_quota_keeps_the_finished_shards(tmp_path):
    def quota():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    config = write_config(
        tmp_path / "c.yaml", episodes=1, env="BasicEnv", sweep={"episodes": [10, 20, 5000]}
    )
    assert "make room" in run("generate", config, "-o", "out", code=1, preexec_fn=quota).stderr
    assert not (tmp_path / "out").exists()
    assert "resuming: 2 of 3" in run("generate", config, "-o", "out").stderr
    assert run_json("verify", "out", "--replay")["ok"]


def test_a_shard_damaged_between_runs_is_made_again(tmp_path):
    config, out = write_config(tmp_path / "c.yaml", **CUSTOM), tmp_path / "out"
    with started("generate", config, "-o", out) as process:
        while not finished_shards(out):
            time.sleep(0.001)
        os.killpg(process.pid, signal.SIGKILL)
    for shard in tmp_path.glob(".out.partial/*/data/*.parquet"):
        shard.write_bytes(shard.read_bytes()[::-1])
    run("generate", config, "-o", out)
    assert run_json("verify", out, "--replay", "--config", config)["ok"]


def test_two_runs_on_one_folder_do_not_mix(tmp_path):
    config, out = write_config(tmp_path / "c.yaml", **CUSTOM), tmp_path / "out"
    with started("generate", config, "-o", out, "--workers=1") as first:
        while not finished_shards(out):
            time.sleep(0.001)
        os.killpg(first.pid, signal.SIGSTOP)
        try:
            second = run("generate", config, "-o", out, "--set", "seed=1", "--force", code=1)
        finally:
            os.killpg(first.pid, signal.SIGCONT)
        first.communicate()
    assert "another run is writing" in second.stderr
    assert_whole(out, bg.generate(config, "plain").manifest["digest"])


# Presses Ctrl-C after the n-th native call that the main thread makes in the thread pool's code.
INTERRUPT_AT_EACH = """
import faulthandler, itertools, signal, sys, time, types
from basicgym_cli.core.cores import map_on_cores
from basicgym_cli.execution.local import run_locally

signal.signal(signal.SIGINT, signal.default_int_handler)
tasks = [types.SimpleNamespace(run=lambda _: time.sleep(0.002))] * 6
for n in itertools.count():
    calls = itertools.count()
    def press(frame, event, _):
        in_pool = frame.f_globals["__name__"].startswith(("threading", "concurrent"))
        if event == "c_return" and in_pool and next(calls) == n:
            signal.raise_signal(signal.SIGINT)
    faulthandler.dump_traceback_later(60, exit=True)
    sys.setprofile(press)
    try:
        list(eval(sys.argv[1]))
    except KeyboardInterrupt:
        sys.setprofile(None)
    else:
        break
print(n)
"""


@pytest.mark.parametrize(
    "work", ["run_locally(None, True, 2, tasks)", "map_on_cores(time.sleep, [0.002] * 6)"]
)
def test_ctrl_c_at_any_moment_leaves_no_thread_waiting(work):
    command = [sys.executable, "-c", INTERRUPT_AT_EACH, work]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 30
