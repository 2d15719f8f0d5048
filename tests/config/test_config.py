"""Configs and tracks as people type and save them: the same data, or a refusal with its cause."""

import re
import resource
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import basicgym_cli as bg
from basicgym_cli.config.schema import json_schema
from basicgym_cli.envs.registry import BUILT_IN
from basicgym_cli.policies.params import BASES, POLICIES
from support import run

CLEAN = """\
episodes: 1000
env:
  id: BasicEnv
  step_per_episode: 2
  obs_std: 0.0
behavior: {type: truncated_gaussian, sigma: 0.001}
"""
TRACK = "0 0 3\n2 0 1\n2 0 1\n"
ON_TRACK = "episodes: 20\nmax_steps: 20\nenv: {id: Racetrack-v0, track: 'ma piste é.txt'}"


def digest(config, track=TRACK, **options):
    folder = Path(tempfile.mkdtemp(" été 1", dir="."))
    for name, text in (("my config.yaml", config), ("ma piste é.txt", track)):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    try:
        return bg.generate(folder / "my config.yaml", folder / "out", **options).manifest["digest"]
    except bg.UsageError:
        assert len(list(folder.iterdir())) == 2, "a refused config wrote something"
        raise


@pytest.mark.parametrize(
    "text",
    [
        *(CLEAN.encode(codec) for codec in ("utf-8-sig", "utf-16")),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\n\n", "  \n", " # déjà vu\n")),
        *(CLEAN.replace("1000", count) for count in ("1e3", "1_000", "1000.0", "'1000'", "+1000")),
        *(
            CLEAN.replace("0.001", sigma)
            for sigma in ("1e-3", "1E-3", ".001", "[1e-3, 1e-3, 1e-3]")
        ),
        CLEAN.replace("0.0\n", "0\n"),
        CLEAN.replace("BasicEnv", "basicenv-CONTINUOUS-v0"),
        CLEAN.replace("truncated_gaussian", "Truncated-Gaussian"),
        f"---\n{CLEAN}targets:\n  # none yet\n",
        CLEAN.rstrip(),
        "_shared: &s {sigma: 0.001}\n" + CLEAN.replace("sigma: 0.001", "<<: *s"),
        "x-counts: {small: &n 1000}\n" + CLEAN.replace("1000", "*n"),
    ],
)
def test_ordinary_spellings_give_the_same_data(text):
    assert digest(text) == digest(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("obs_std", "obs_sd", r"line 5: env.obs_sd: unknown key.*Did you mean 'obs_std'\? Allowed"),
        ("behavior", "behaviour", "line 6: behaviour: .*Did you mean 'behavior'"),
        ("episodes: 1000\n", "", "episodes: this key is required"),
        ("1000", "0", "line 1: episodes: must be greater than or equal to 1, not 0"),
        ("1000", "1.5", "line 1: episodes: .*fractional"),
        ("1000", "true", "line 1: episodes: expected a number"),
        ("1000", "1,000", "line 1: episodes: .*has a comma"),
        ("1000", "10.000", "line 1: episodes: .*ambiguous"),
        ("0.0\n", "0,5\n", "line 5: env.obs_std: .*has a comma"),
        ("0.001", "0,5", "line 6: .*write 0.5, not 0,5"),
        ("0.001", "[0,5, 1,5]", "line 6: .*decimal commas"),
        ("0.0\n", ".nan\n", "line 5: env.obs_std: NaN"),
        ("0.0\n", "NaN\n", "line 5: env.obs_std: .*NaN"),
        ("0.0\n", "-1\n", "line 5: env.obs_std: must be greater than or equal to 0"),
        ("0.001", "[1, 2]", "line 6: behavior.sigma: has 2 entries for 3"),
        ("episodes: ", "episodes:\xa0", "line 2: .*non-breaking space"),
        ("  obs_std", "\tobs_std", "line 5: found a tab"),
        ("obs_std: 0.0", "id: Graph-v0", "line 5: env.id: duplicate key; it is also on line 3"),
        ("BasicEnv", "BasicEvn", "line 3: env.id: unknown env.*Did you mean 'BasicEnv'"),
        ("obs_std: 0.0", "action_type: discrete", "line 6: behavior.type: .*Allowed: uniform, cat"),
        ("obs_std: 0.0", "RewardFunction: no.py:R", "line 5: env.RewardFunction: there is no file"),
        ("1000", "!!python/object/apply:os.getcwd []", "line 1: episodes: the tag"),
        ("behavior:", "targets:\n  behavior:", "line 7: targets.behavior: a target's name"),
        ("behavior:", "sweep: {seed: [1, -1]}\nbehavior:", "line 6: seed: must be greater"),
    ],
)
def test_mistakes_name_the_file_line_key_and_cause(old, new, message):
    with pytest.raises(bg.UsageError, match=f"my config.yaml, .*{message}"):
        digest(CLEAN.replace(old, new))


@pytest.mark.parametrize("seeds", ["3..6", "'3 .. 6'", "[3..5, 6]"])
def test_a_range_includes_both_ends(seeds):
    assert digest(f"{CLEAN}sweep: {{seed: {seeds}}}") == digest(
        f"{CLEAN}sweep: {{seed: [3, 4, 5, 6]}}"
    )


@pytest.mark.parametrize(
    ("seeds", "message"),
    [("5..3", "lower end first"), (f"0..{10**18}", "limit"), ("[0..2, 2]", "twice")],
)
def test_a_bad_range_is_refused(seeds, message):
    with pytest.raises(bg.ConfigError, match=message):
        digest(CLEAN, set=[f"sweep.seed={seeds}"])


def test_set_overrides_the_file_and_the_sweep():
    changed = CLEAN.replace("1000", "5").replace("0.001", "2")
    assert digest(
        changed + "sweep: {seed: [3, 4]}", set=["episodes=1e3", "behavior.sigma=1e-3", "seed=0"]
    ) == digest(CLEAN)
    with pytest.raises(bg.UsageError, match=r"set\['env.state_dim'\]: env.state_dim: must be"):
        digest(CLEAN, set=["env.state_dim=0"])


@pytest.mark.parametrize(
    "track",
    [
        TRACK.encode("utf-8-sig"),
        *(TRACK.replace("\n", end) for end in ("\r\n", "\r", "\n\n", " \n")),
        *(TRACK.replace(" ", gap) for gap in ("\t", "   ", "\xa0")),
        f"\n# my track\n{TRACK.rstrip()}",
        *(TRACK.replace(" ", gap) for gap in (",", ";", ", ", "")),
        "sep=;\n" + TRACK.replace(" ", ";"),
        "0,0,3,,\r\n2,0,1,,\r\n2,0,1,,\r\n,,,,\r\n",
        '"0","0","3"\n"2","0","1"\n"2","0","1"\n',
        "0,0;0,0;3,0\n2,0;0,0;1,0\n2,0;0,0;1,0\n",
    ],
)
def test_ordinary_tracks_give_the_same_data(track):
    assert digest(ON_TRACK, track) == digest(ON_TRACK)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"fmt": "%.2f", "header": "mine"}])
def test_a_track_saved_by_numpy_gives_the_same_data(options):
    np.savetxt("saved.txt", np.loadtxt(TRACK.splitlines()), **options)
    assert digest(ON_TRACK, Path("saved.txt").read_bytes()) == digest(ON_TRACK)


@pytest.mark.parametrize(
    ("track", "message"),
    [
        ("0 0 3\n2 0\n", "line 2: ragged"),
        ("2 1 1 3\n", "no way to the goal"),
        ("2 0 0\n", "no goal"),
        ("", "no start"),
        ("2,,3\n", "line 1: an empty field is not a cell"),
        ("2 0.5 3\n", "line 1: '0.5' is not a cell"),
        ("2 1e+01 3\n", r"line 1: '1e\+01' is not a cell"),
        ("#REF!,0,1\n2,0,3\n", "line 1: '#REF!' is not a cell"),
        ("2 10 3\n", "line 1: '10' is not a cell"),
        (TRACK.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_tracks_are_refused_with_their_cause(track, message):
    with pytest.raises(bg.ConfigError, match=message):
        digest(ON_TRACK, track)


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
BEYOND_LIMITS = {
    "size": CLEAN + "#" * 5_000_000,
    "aliases": ALIASES,
    "depth": "a: " + "[" * 5000 + "]" * 5000,
    "dimensions": "episodes: 1\nenv: {id: BasicEnv, state_dim: 1e9}",
    "actions": "episodes: 1\nenv: {id: BasicEnv-discrete-v0, n_actions: 1e9}",
    "horizon": "episodes: 1\nenv: {id: Graph-v0, horizon: 1e10}",
    "max_steps": "episodes: 1\nenv: Pendulum-v1\nmax_steps: 1e12",
    "episode": "episodes: 1\nenv: {id: BasicEnv, state_dim: 1000, step_per_episode: 1e7}",
    "episodes": "episodes: 1e15\nenv: BasicEnv",
    "track": "episodes: 1\nenv: {id: Racetrack-v0, track: huge.txt}",
    "sweep": CLEAN
    + f"sweep: { {key: list(range(1, 999)) for key in ('seed', 'episodes', 'max_steps')} }",
}


@pytest.mark.parametrize("limit", BEYOND_LIMITS)
def test_limits_are_refused_under_a_cap_on_memory_and_work(tmp_path, limit):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "huge.txt").write_text(("2 0 3 " * 100 + "\n") * 300)
    (tmp_path / "c.yaml").write_text(BEYOND_LIMITS[limit])
    one_thread = {"OPENBLAS_NUM_THREADS": "1"}  # each reserves memory, whatever the config
    message = run("generate", "c.yaml", code=2, preexec_fn=cap, env=one_thread).stderr
    assert any(words in message for words in ("limit", "less than or equal", "at most"))


def test_a_run_that_cannot_fit_on_the_disk_is_refused_at_the_start(make, tmp_path):
    with pytest.raises(bg.BasicGymError, match="not enough disk space"):
        make({"id": "BasicEnv", "step_per_episode": 1000, "state_dim": 50}, 2 * 10**9)
    assert not list(tmp_path.iterdir())


def valid_or_refused(*arguments, **options):
    """Whether it gave data. A refusal must say where; any other exception is a fault."""
    try:
        assert len(digest(*arguments, **options)) == 32
    except bg.UsageError as error:
        assert re.search(r"my config\.yaml|\bset[=\[]", str(error))
        return False
    return True


def assert_both_outcomes(strategy, attempt, examples):
    """A product that refused everything, or nothing, must not pass."""
    outcomes = set()

    @settings(max_examples=examples)
    @given(strategy)
    def explore(value):
        outcomes.add(attempt(value))

    explore()
    assert outcomes == {True, False}


SCHEMA = json_schema()
KEYS = sorted(
    {k for part in [SCHEMA, *SCHEMA["$defs"].values()] for k in part.get("properties", ())}
)
WORDS = st.sampled_from(
    [*BUILT_IN, *POLICIES, *BASES, *KEYS, "discrete", "binary", "state", "a.py:b"]
)
SCALARS = st.one_of(
    st.sampled_from([None, True, -1, 0, 1, 2, 7, 0.5, 1e-300, 1e300, 10**30, float("inf"), ""]),
    WORDS,
    st.text(max_size=4),
)
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(WORDS, v, max_size=3), max_leaves=5
)
PREFIXES = ["", "env.", "env.", "behavior.", "behavior.base.", "targets.t.", "output.", "sweep."]
PATHS = st.builds(str.__add__, st.sampled_from(PREFIXES), st.sampled_from(KEYS))


def test_any_value_at_any_key_gives_data_or_a_refusal():
    def attempt(change):
        env_id, path, value = change
        config = f"episodes: 2\nmax_steps: 5\nenv: {env_id}\nbehavior: greedy"
        return valid_or_refused(config, set={path: value})

    paths = PATHS | st.sampled_from(["seed", "gamma", "episodes", "max_steps", "record"])
    assert_both_outcomes(st.tuples(st.sampled_from(list(BUILT_IN)), paths, VALUES), attempt, 600)


def test_any_set_text_gives_data_or_a_refusal():
    def attempt(assignment):
        return valid_or_refused(ON_TRACK, set=[assignment])

    assert not any(map(attempt, ["env.track=\0", "=", "a..b=1", "env.=1", "sweep=3", "sweep.=[1]"]))
    texts = (
        st.text("abe.=[]{}:,-'\"*&!%#$\\ \n01\0", max_size=12)
        | st.builds("{}={}".format, PATHS, st.text(max_size=6))
        | st.builds("seed={}".format, st.text("0123e._- ", max_size=4))
    )
    assert_both_outcomes(texts, attempt, 600)


def test_any_slip_of_the_keyboard_gives_data_or_a_refusal():
    def attempt(edit):
        at, removed, typed = edit
        return valid_or_refused(CLEAN.encode()[:at] + typed + CLEAN.encode()[at + removed :])

    typed = st.binary(max_size=2) | st.sampled_from([*map(str.encode, ":-[]{}&*!|>?%@\t\n\"'")])
    edits = st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 4), typed)
    assert_both_outcomes(edits, attempt, 600)


def test_any_track_gives_data_or_a_refusal():
    def attempt(rows):
        return valid_or_refused(ON_TRACK + "\ntargets: {t: greedy}", "\n".join(map(" ".join, rows)))

    def rows_of(width):
        row = st.lists(st.sampled_from([*"0023" * 4, *"111x "]), min_size=width, max_size=width)
        return st.lists(row, min_size=1, max_size=4)

    assert_both_outcomes(st.integers(1, 5).flatmap(rows_of), attempt, 100)
