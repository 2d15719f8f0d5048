"""The cache of compiled kernels never runs old code, and never fails a run."""

import importlib
import sys
from pathlib import Path

import pytest

from basicgym_cli.numerics import jit

SOURCE = """
import settings_of_probe
from basicgym_cli.numerics.jit import inlined, kernel

@inlined
def step():
    return settings_of_probe.STEP

@kernel
def answer(x):
    return x + step() + {}
"""


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Imports a kernel anew, as a process does after an upgrade."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def load(literal, step=0):
        Path("probe.py").write_text(SOURCE.format(literal))
        Path("settings_of_probe.py").write_text(f"STEP = {step}")
        monkeypatch.setattr(jit, "_compiled_sources_hash", lambda: str(literal))
        for name in ("probe", "settings_of_probe"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("probe").answer

    return load


def test_unchanged_code_is_not_compiled_again(release):
    assert release(1)(0) == 1
    again = release(1)
    assert again(0) == 1
    assert sum(again.stats.cache_hits.values()) == 1


def test_new_code_runs_after_a_run_that_had_no_room(release, monkeypatch):
    def no_room(*_):
        raise OSError(28, "No space left on device")

    assert release(1)(0) == 1
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Path, "write_bytes", no_room)
        assert release(2)(0) == 2
    assert release(2)(0) == 2


def test_a_constant_from_another_file_is_watched(release):
    assert release(1, step=10)(0) == 11
    assert release(1, step=20)(0) == 21


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda data: data[:-99], lambda data: data[:999] + data[:998:-1]]
)
def test_a_damaged_cache_is_compiled_over(release, tmp_path, damage):
    release(1)(0)
    (file,) = tmp_path.glob("cache/*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert release(1)(0) == 1
    mended = release(1)
    assert mended(0) == 1
    assert mended.stats.cache_hits
