import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy._core._multiarray_umath import __cpu_dispatch__

import basicgym_cli as bg
import pinned
from basicgym_cli.envs.registry import BUILT_IN
from basicgym_cli.workflows.replay import stored_digest
from support import assert_same_rows

EXPECTED = json.loads(pinned.PINNED.read_text())
NETWORKS = json.loads(pinned.PINNED.with_name("pinned-networks.json").read_text())


@pytest.mark.parametrize(
    ("workers", "output"),
    [(1, {}), (3, {"rows_per_file": 7000, "compression": "zstd"}), (2, {"rows_per_file": 10**9})],
)
def test_pinned_digests_hold_for_any_workers_and_files(workers, output):
    assert pinned.results({"output": output}, workers=workers) == EXPECTED


@pytest.mark.parametrize(("workers", "output"), [(1, {}), (3, {"rows_per_file": 300})])
def test_pinned_digests_under_networks_hold(workers, output):
    assert pinned.results({"output": output}, pinned.NETWORK_CASES, workers=workers) == NETWORKS


@pytest.mark.parametrize("workers", [1, 2])
def test_pinned_digests_of_python_code_hold(workers):
    expected = json.loads(pinned.PINNED.with_name("pinned-python.json").read_text())
    assert pinned.results(cases=pinned.PYTHON_CASES, workers=workers) == expected


@pytest.mark.parametrize("name", pinned.PYTHON_CASES)
def test_a_lock_file_of_the_first_release_still_passes(name):
    config, _ = pinned.PYTHON_CASES[name]
    (locked,) = json.loads(config.with_suffix(".lock.json").read_text())["datasets"]
    assert bg.generate(config, "out", locked=True, workers=1).manifest["digest"] == locked["digest"]


@pytest.mark.parametrize(("cases", "expected"), [("presets", EXPECTED), ("networks", NETWORKS)])
def test_pinned_digests_hold_on_an_old_cpu(tmp_path, cases, expected):
    old_cpu = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "OPENBLAS_CORETYPE": "Nehalem",
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
    }
    command = [sys.executable, pinned.__file__, cases]
    assert json.loads(subprocess.check_output(command, env=os.environ | old_cpu)) == expected


@given(st.sampled_from(list(BUILT_IN)), st.integers(1, 300), st.integers(0, 2**63 - 1))
def test_a_smaller_run_starts_a_larger_one_whatever_is_added(make, env, episodes, seed):
    small = make(env, episodes, seed=seed, max_steps=40).to_numpy()
    extras = {"targets": {"t": "greedy"}, "truth": {"episodes": 2}, "record": ["state"]}
    large = make(env, 700, seed=seed, max_steps=40, **extras).select(range(episodes))
    assert_same_rows(small, large.to_numpy(), small)


def test_the_digest_is_that_of_the_stored_rows():
    dataset = bg.generate(pinned.CONFIGS / "racetrack.yaml", "out")
    assert stored_digest(dataset) == EXPECTED["racetrack"]["digest"]


def test_an_edit_to_a_callee_is_not_hidden_by_the_kernel_cache(tmp_path):

    package = shutil.copytree(bg.__path__[0], tmp_path / "basicgym_cli")
    step = "import basicgym_cli as bg; print(bg.BasicEnv().reset(seed=0)[0])"
    before, cached = (subprocess.check_output([sys.executable, "-c", step]) for _ in range(2))
    callee = package / "numerics/portable.py"
    callee.write_text(callee.read_text().replace("0.6931471803691238", "0.79"))
    assert before == cached != subprocess.check_output([sys.executable, "-c", step])
