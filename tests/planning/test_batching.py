"""The batches that define the data, and the sizes that must not."""

import gc
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pinned
from basicgym_cli import UserCodeError
from basicgym_cli.config.source import ConfigSource
from basicgym_cli.planning import sizing
from basicgym_cli.planning.checks.examine import Examiner
from basicgym_cli.planning.plan import Plan
from support import user_env

# (lanes, lifetime, episodes scored at a time) in the first release.
RELEASED = {
    "foreign": (16, 128, 512),
    "simple": (2, 32, 2048),
    "per_sample": (64, 64, 8192),
    "batch": (1024, 1024, 8192),
    "policy": (1024, 1024, 1024),
}


def layout_of(name, **changes):
    source = ConfigSource(pinned.PYTHON_CASES[name][0], changes)
    plan = Plan(source.variants, source.folder)
    return sizing.lay_out(plan.builder.setup(plan.datasets[0].job), length=7)


@pytest.mark.parametrize("name", RELEASED)
def test_python_code_keeps_its_batches(name):
    layout = layout_of(name)
    assert (layout.batching.lanes, layout.batching.lifetime, layout.part) == RELEASED[name]


@given(st.sampled_from(list(RELEASED)), st.integers(1, 10**8), st.integers(1, 10**7))
def test_no_file_splits_a_batch_a_lifetime_or_a_piece(name, episodes, rows):
    layout = layout_of(name, episodes=episodes, output={"rows_per_file": rows})
    assert layout.file % layout.batching.lifetime == layout.file % layout.piece == 0
    assert layout.batching.lifetime % layout.batching.lanes == 0


def test_tuning_the_sizes_changes_no_row(monkeypatch):
    for name in ("_MIB", "_TAPE_BYTES", "_LONG_TAPE_BYTES", "_CACHE_BYTES", "_FILE_ROWS"):
        monkeypatch.setattr(sizing, name, getattr(sizing, name) // 300)
    expected = json.loads(pinned.PINNED.with_name("pinned-python.json").read_text())
    assert pinned.results(cases=pinned.PYTHON_CASES, workers=1) == expected


MANY = 32_768
FLIPS = """
import os
from basicgym_cli import SimpleEnv

def note(event):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(event)

class Flips(SimpleEnv):
    state_dim, n_actions, max_steps = 1, 2, 100

    def __init__(self, counts=False):
        self.counts, self.episodes = counts, 0
        note("b")

    def reset(self, rng, start_state=None):
        self.episodes += self.counts
        return [rng.random()]

    def step(self, action, rng):
        return [rng.random()], float(action), rng.random() < 0.8

    def close(self):
        note("c")
"""


@pytest.fixture
def flips(tmp_path, monkeypatch):
    (tmp_path / "flips.py").write_text(FLIPS)
    monkeypatch.setenv("EVENTS", str(tmp_path / "events"))
    return {"class": f"{tmp_path}/flips.py:Flips"}


def lanes_for(env, **config):
    source = ConfigSource({"env": env, "episodes": MANY, **config}, {})
    plan = Plan(source.variants, source.folder)
    return sizing.lay_out(plan.builder.setup(plan.datasets[0].job), length=7).batching.lanes


def test_only_an_env_that_stays_as_new_gets_more_lanes(flips):
    assert lanes_for(flips) == lanes_for("Blackjack-v1") == 256
    assert lanes_for(flips | {"args": {"counts": True}}) == 64
    assert lanes_for(flips, unchecked=True) == lanes_for(flips, episodes=MANY - 1) == 64


def test_kept_instances_give_the_same_rows_and_are_closed(make, flips, tmp_path, monkeypatch):
    monkeypatch.setattr(sizing, "_LONG_LIFETIME", 256)
    digest = make(flips, 4096, workers=2, output={"rows_per_file": 500}).manifest["digest"]
    gc.collect()
    events = (tmp_path / "events").read_text()
    assert events.count("b") == events.count("c") < 4 * 256 + 50
    assert digest == make(flips, 4096, unchecked=True).manifest["digest"]


def test_wear_on_any_one_instance_ends_the_keeping_of_all(make, tmp_path, monkeypatch):
    """Even where the checks missed it, it must not tie the rows to the workers."""
    (tmp_path / "wears.py").write_text(
        "import basicgym_cli as bg\n"
        "class Wears(bg.SimpleEnv):\n"
        "    state_dim, n_actions, max_steps = 1, 2, 200\n"
        "    def __init__(self):\n"
        "        self.parts = {'wear': [0]}\n"
        "    def reset(self, rng):\n"
        "        return [0.0]\n"
        "    def step(self, action, rng):\n"
        "        self.parts['wear'][0] += rng.random() < 2e-5\n"
        "        return [0.0], self.parts['wear'][0], False\n"
    )
    env = {"class": "wears.py:Wears"}
    with pytest.raises(UserCodeError, match=r"It keeps .*parts\.wear"):
        make(env, 2048)
    monkeypatch.setattr(Examiner, "task_findings", lambda *_: ())
    alone, rebuilt = make(env, 2048), make(env, 2048, unchecked=True)
    assert alone.returns().any()
    assert alone.manifest["digest"] == rebuilt.manifest["digest"]


def test_a_slow_constructor_changes_no_row_of_an_env_that_samples_its_class_s_space(make):
    quick, slow = (
        make(user_env("SpaceWalk", seconds=seconds), 512, max_steps=100) for seconds in (0, 0.11)
    )
    assert quick.manifest["digest"] == slow.manifest["digest"]
