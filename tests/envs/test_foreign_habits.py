"""Wrappers' time limits, the old step, info, and envs that cost much to build."""

import runpy
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import basicgym_cli as bg
from support import USER_CODE, ref


def odd(name, **args):
    return {"class": ref(f"odd:{name}"), "args": args}


@pytest.mark.parametrize(
    "args",
    [{"kind": kind, "outer": outer} for kind in ("repeat", "think") for outer in (None, 7, 60)],
)
def test_episodes_under_wrappers_are_as_long_as_in_gymnasium(make, monkeypatch, args):
    monkeypatch.syspath_prepend(USER_CODE)
    env, steps = runpy.run_path(USER_CODE / "odd.py")["wrapped"](**args), 1
    env.reset(seed=0)
    while not env.step(np.zeros(1))[3]:
        steps += 1
    rows = make(odd("wrapped", **args), 3).to_numpy()
    assert rows["step"][rows["truncated"]].tolist() == [steps - 1] * 3
    assert make(odd("wrapped", **args), 3, max_steps=5).manifest["rows"] == 15


def test_max_steps_replaces_a_limit_below_a_wrapper_that_keeps_the_steps(make):
    assert make(odd("wrapped", kind="count"), 2, max_steps=70).manifest["rows"] == 140


@pytest.mark.parametrize("name", ["OldStep", "OldBoth"])
def test_a_gymnasium_class_may_have_the_old_step(make, name):
    assert make(odd(name)).to_numpy()["terminated"].tolist() == [True] * 50


def test_an_enum_is_stored_by_name_and_resets_info_on_step_0(make):
    frame = make(odd("Talkative"), record=["info"]).to_pandas()
    assert frame["info_light"].tolist() == [["RED", "GREEN"][a] for a in frame["action"]]
    first = frame["step"] == 0
    assert not first.all()
    assert (frame["start_info_mass"].notna() == first).all()
    np.testing.assert_allclose(frame["start_info_mass"][first], frame["obs_0"][first], 1e-6)
    assert "start_info_simulator" not in frame


@pytest.mark.parametrize(
    ("record", "columns"),
    [
        (["info.bank.cash"], ["info_bank_cash"]),
        (["info.bank", "info.mass"], ["info_bank_cash", "info_bank_debt", "start_info_mass"]),
        ("info.a.b", ["info_a.b"]),
    ],
)
def test_record_may_name_single_keys(make, record, columns):
    assert list(make(odd("Talkative"), record=record).manifest["info_columns"]) == columns


def test_a_key_that_never_occurs_is_refused(make):
    with pytest.raises(bg.ConfigError, match="never had the key 'csah'"):
        make(odd("Talkative"), record=["info.csah"])


@pytest.mark.parametrize("cost", [{"megabytes": 20}, {"seconds": 0.12}])
def test_a_costly_env_is_built_a_few_times_and_gives_the_same_rows(make, tmp_path, cost):
    config = {"episodes": 300, "max_steps": 500, "truth": {"episodes": 100}}
    costly = make(odd("Costly", log=str(tmp_path / "log"), **cost), **config).manifest
    assert len((tmp_path / "log").read_text().split()) <= 6
    cheap = make(odd("Costly", log=str(tmp_path / "other")), **config).manifest
    assert (costly["digest"], costly["true_values"]) == (cheap["digest"], cheap["true_values"])


def test_a_large_env_is_freed_before_the_next_is_built(make):
    assert len(make(odd("OneAtATime"), episodes=8, max_steps=3)) == 8


@pytest.mark.parametrize("number", [Fraction(1, 4), Decimal("0.25")])
def test_numbers_of_any_type_are_logged(make, number):
    class Ledger(bg.SimpleEnv):
        state_dim, n_actions = 2, 2

        def reset(self, rng, start_state=None):
            return pd.DataFrame({"stock": [3], "open": [True]}).iloc[0].to_numpy()

        def step(self, action, rng):
            return [number, 1], number, True

    rows = make({"class": Ledger}, 1).to_numpy()
    assert (rows["obs"].tolist(), rows["next_obs"].tolist()) == ([[3, 1]], [[0.25, 1]])
    assert rows["reward"].tolist() == [0.25]
