"""Workers start and end cleanly wherever they run, and a sudden death is reported."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import types
from pathlib import Path

import loky
import psutil
import pytest

import basicgym_cli as bg
from basicgym_cli.execution import local
from support import COMMAND, run, started, write_config

CODE = """
import ctypes, multiprocessing, os, pathlib
import gymnasium

def serve(pipe):
    pipe.send(2.0)

class Env(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(99)

    def __init__(self, does="", in_worker=False):
        self.does = does if multiprocessing.parent_process() or not in_worker else ""
        self.pay = 1.0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return int(self.np_random.integers(99)), {}

    def step(self, action):
        exec(self.does, globals(), {"self": self})
        self.does = ""
        return 0, self.pay, True, False, {}
"""
ASKS_A_PROCESS = """
ours, theirs = multiprocessing.Pipe()
process = multiprocessing{}.Process(target=serve, args=(theirs,))
process.start(); process.join(); self.pay = ours.poll() and ours.recv()
"""
HOLDS_THE_GIL = "pathlib.Path(f'pid-{os.getpid()}').touch(); ctypes.PyDLL(None).sleep(120)"


def config(**args):
    Path("mine.py").write_text(CODE)
    env = {"class": "mine.py:Env", "args": args}
    return write_config(Path("c.yaml"), episodes=64, env=env, output={"rows_per_file": 32})


@pytest.mark.parametrize(
    ("does", "workers", "message"),
    [
        ("ctypes.string_at(0)", 1, "crashed (Segmentation fault)"),
        ("os._exit(0)", 1, "called exit(0)"),
        ("ctypes.CDLL(None).exit(3)", 1, "called exit(3)"),
        ("os.abort()", 2, "a worker process died"),
        ("os._exit(0)", 2, "a worker process died"),
    ],
)
def test_a_sudden_death_is_a_message_and_a_failure(does, workers, message):
    path = config(does=does, in_worker=workers > 1)
    assert message in run("generate", path, "-o", "out", "--workers", workers, code=1).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize(("stop", "workers"), [("SIGTERM", 2), ("SIGKILL", 2), ("SIGTERM", 1)])
def test_no_process_outlives_the_command(stop, workers):
    path = config(does=HOLDS_THE_GIL, in_worker=workers > 1)
    with started("generate", path, "--workers", workers) as process:
        while not list(Path().glob("pid-*")):
            assert process.poll() is None
            time.sleep(0.01)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(getattr(signal, stop))
        process.communicate(timeout=30)  # an orphan would hold its stderr open
    assert process.returncode == -getattr(signal, stop)
    alive = psutil.wait_procs(family, 3)[1]
    assert all(orphan.status() == psutil.STATUS_ZOMBIE for orphan in alive)


@pytest.mark.parametrize("context", ["", ".get_context('spawn')"])
def test_an_env_may_start_a_process(context):
    does = ASKS_A_PROCESS.format(context)
    once = f"if not hasattr(Env, 'pay_once'): exec({does!r}); Env.pay_once = self.pay"
    path = config(does=f"{once}\nself.pay = Env.pay_once")
    assert set(bg.generate(path, "out", workers=2).to_numpy()["reward"]) == {2}


def test_generate_runs_inside_a_pool():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        dataset = pool.apply(bg.generate, (config().resolve(), "pooled"), {"workers": 2})
    assert dataset.to_arrow().equals(bg.generate(config(), "plain", workers=1).to_arrow())


def test_workers_end_with_no_system_tool_on_the_path():
    run("generate", config(), "--workers", 2, env={"PATH": os.path.dirname(sys.executable)})


@pytest.mark.parametrize("module", ["gymnasium", "typer", "numba"])
def test_ctrl_c_during_an_import_shows_no_traceback(module):
    Path("site").mkdir()
    Path(f"site/{module}.py").write_text("import os, time; os.killpg(0, 2); time.sleep(9)")
    result = subprocess.run(
        [*COMMAND, "generate", config()],
        env=os.environ | {"PYTHONPATH": f"site:{os.environ.get('PYTHONPATH', '')}"},
        capture_output=True,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (result.returncode, result.stderr.partition(";")[0].strip()) == (130, "interrupted")


def test_a_small_job_starts_no_process_unless_asked(monkeypatch):
    def refuse(*arguments, **options):
        raise AssertionError("a pool was started")

    monkeypatch.setattr(loky, "ProcessPoolExecutor", refuse)
    monkeypatch.setattr(local, "_START_SECONDS", 1e9)  # so that the clock decides nothing
    monkeypatch.setattr(local, "_START_SECONDS_WITH_TORCH", 1e9)
    config = {"env": "Blackjack-v1", "truth": {"episodes": 200}}
    assert bg.value(config).value == bg.value(config, workers=1).value
    with pytest.raises(AssertionError, match="a pool was started"):
        bg.value(config, workers=2)


def test_many_tasks_of_few_but_slow_steps_use_every_core(monkeypatch):
    monkeypatch.setattr(local, "core_count", lambda: 2)
    task = types.SimpleNamespace(steps=1, run=lambda _: time.sleep(0.03) or threading.get_ident())
    threads = [thread for _, thread in local.run_locally(None, True, None, [task] * 20)]
    assert len(threads) == 20
    assert len(set(threads) - {threading.get_ident()}) == 2
