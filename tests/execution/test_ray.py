"""Real Ray clusters, on the loopback address."""

import json
import os
import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import basicgym_cli as bg
import pinned
from basicgym_cli.dataset.publishing import Workspace
from basicgym_cli.execution.cluster import connected, without_api_server
from support import CONFIGS, USER_CODE, finished_shards, run_json


@contextmanager
def two_nodes():
    """The head runs no task, so each one crosses to the other node."""
    head = {"num_cpus": 0, "include_dashboard": False}
    with without_api_server():
        cluster = Cluster(True, head_node_args=head, enable_token_auth=False)
    try:
        cluster.add_node(num_cpus=2)
        ray.init(cluster.address, logging_level="error")
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def busy_workers():
    return [p for p in psutil.Process().children(True) if "ray::_entry" in " ".join(p.cmdline())]


def test_ray_local_from_the_command_line():
    made = run_json("generate", CONFIGS / "racetrack.yaml", "--ray", "local")
    assert made["digest"] == json.loads(pinned.PINNED.read_text())["racetrack"]["digest"]


def test_the_current_folder_is_not_uploaded_under_uv_run(monkeypatch):
    uv_command = "ray._private.runtime_env.uv_runtime_env_hook._get_uv_run_cmdline"
    monkeypatch.setattr(uv_command, lambda: ["uv", "run", "basicgym"])
    with connected("local", 1):
        assert "working_dir" not in ray.get_runtime_context().runtime_env


def test_pinned_digests_hold_on_two_nodes_that_lose_workers():
    finished, killed = threading.Event(), []

    def kill_now_and_then():
        while not finished.wait(0.01) and len(killed) < 3:
            try:
                for worker in busy_workers()[:1]:
                    worker.kill()
                    killed.append(worker)
                    finished.wait(2)
            except psutil.Error:  # it ended while we looked
                continue

    with two_nodes() as cluster:
        threading.Thread(target=kill_now_and_then, daemon=True).start()
        try:
            found = pinned.results({"output.rows_per_file": 20_000}, ray=cluster.address)
        finally:
            finished.set()
    assert killed
    assert found == json.loads(pinned.PINNED.read_text())


def test_the_users_code_is_shipped_and_a_lost_node_is_survived(tmp_path):
    shutil.copy(USER_CODE / "worlds.py", tmp_path / "local_helper.py")
    (tmp_path / "mine.py").write_text(
        "import os\nfrom local_helper import OwnNoise\n"
        f"assert os.getpid() == {os.getpid()} or not __file__.startswith({str(tmp_path)!r})\n"
    )
    env = {"id": "BasicEnv", "StateTransitionFunction": "mine.py:OwnNoise"}
    config, out = {"episodes": 30_000, "env": env}, tmp_path / "out"
    at_the_loss = []
    with two_nodes() as cluster:
        doomed = cluster.add_node(num_cpus=1)

        def remove_the_node():
            while not finished_shards(out):
                time.sleep(0.001)
            at_the_loss.extend(finished_shards(out))
            cluster.remove_node(doomed, allow_graceful=False)

        saboteur = threading.Thread(target=remove_the_node, daemon=True)
        saboteur.start()
        made = bg.generate(config, out, ray=cluster.address)
        saboteur.join()
    assert 0 < len(at_the_loss) < len(made.manifest["files"])
    assert made.manifest == bg.generate(config, "plain", workers=1).manifest


def test_workers_that_cannot_see_the_output_are_detected(tmp_path, monkeypatch):
    """/proc/self/cwd is a path that leads to another folder in each process."""
    new_marker = Workspace.new_marker

    def private_marker(workspace):
        marker = new_marker(workspace)
        private = replace(marker, path=f"/proc/self/cwd/{os.path.relpath(marker.path)}")
        assert private.is_file()
        return private

    monkeypatch.setattr(Workspace, "new_marker", private_marker)
    monkeypatch.chdir("/")
    with two_nodes() as cluster:
        monkeypatch.chdir(tmp_path)
        with pytest.raises(bg.BasicGymError, match="share no storage"):
            bg.generate({"episodes": 100, "env": "BasicEnv"}, "out", ray=cluster.address)
    assert not list(tmp_path.iterdir())


def test_a_failed_run_leaves_the_callers_cluster_idle_and_their_process_alive(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, pathlib, time, basicgym_cli as bg\n"
        "class Fails(bg.SimpleEnv):\n"
        "    state_dim, n_actions, max_steps = 1, 2, 5\n"
        "    def reset(self, rng):\n"
        "        return [0.0]\n"
        "    def step(self, action, rng):\n"
        f"        if os.getpid() != {os.getpid()}:\n"
        f"            pathlib.Path({str(tmp_path)!r}, f'tried-{{time.time_ns()}}').touch()\n"
        "            time.sleep(0.5)\n"
        "            raise ValueError('only on a worker')\n"
        "        return [0.0], 0.0, False\n"
    )
    config = {"episodes": 4096, "env": {"class": "mine.py:Fails"}, "output": {"rows_per_file": 1}}
    with two_nodes() as cluster:
        with pytest.raises(bg.UserCodeError, match="only on a worker"):
            bg.generate(config, "out", ray=cluster.address)
        assert ray.get(ray.remote(num_cpus=2)(lambda: os.getpid()).remote()) != os.getpid()
    assert 1 <= len(list(tmp_path.glob("tried-*"))) < 16  # of its 16 files
