"""Timing whole processes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parents[1]
BASICGYM = Path(sys.executable).with_name("basicgym")
PEERS_PYTHON = ROOT / ".venv-peers/bin/python"


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the peak resident memory of the largest process
    rows: int = 1
    row_bytes: int = 1  # uncompressed

    @property
    def rate(self):
        return self.rows / self.wall


def _process(*command, env=None):
    started = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=ROOT,
            env=os.environ | (env or {}),
        )
        printed = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read().decode()}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000), printed


class Bench:
    """Each method runs one process, in a scratch folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._known = {}

    def once(self, name, work):
        """The result of `work`, which runs on first use only."""
        if name not in self._known:
            self._known[name] = work()
        return self._known[name]

    def empty(self, name="out"):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir()
        return self.folder / name

    def command(self, *arguments):
        return _process(BASICGYM, *arguments)[0]

    def python(self, code, *arguments):
        return _process(sys.executable, "-c", code, *arguments)[0]

    def generate(self, config, name="out", env=None):
        if isinstance(config, dict):
            (self.folder / "config.yaml").write_text(json.dumps(config))
            config = self.folder / "config.yaml"
        out = self.empty(name)
        timing, printed = _process(BASICGYM, "generate", config, "-o", out, "--json", env=env)
        columns = json.loads(next(out.rglob("_manifest.json")).read_text())["columns"]
        stored = [column for column in columns if column["dtype"] != "null"]
        size = sum(np.empty(column["shape"], column["dtype"]).nbytes for column in stored)
        return timing._replace(rows=json.loads(printed)["rows"], row_bytes=size)

    def stored(self, name, config):
        """A dataset to read, made on first use."""
        if not (self.folder / name).exists():
            self.generate(config, name)
        return self.folder / name

    def compiled(self, config):
        """As `generate`, after a first small run that fills the cache of kernels."""
        self.once(json.dumps(config), lambda: self.generate(config | {"episodes": 100}))
        return self.generate(config)

    def peer(self, name, rows, target=None):
        """`target` is the peer's folder, by default an empty one, or the id of its env."""
        python = sys.executable if name.startswith(("scope_rl", "torch", "plain")) else PEERS_PYTHON
        script = ROOT / "benchmarks/peers.py"
        timing, printed = _process(python, script, name, rows, target or self.empty())
        return timing._replace(rows=int(printed.split()[-1]))

    def call(self, name, *arguments):
        timing, printed = _process(sys.executable, "-m", "benchmarks.calls", name, *arguments)
        rows, wall, cpu = printed.split()[-3:]
        return Timing(float(wall), float(cpu), timing.megabytes, int(rows))
