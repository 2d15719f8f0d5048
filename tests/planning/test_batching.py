"""The batches that define the data, and the sizes that must not."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pinned
from basicgym_cli.config.source import ConfigSource
from basicgym_cli.planning import sizing
from basicgym_cli.planning.plan import Plan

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
