"""Configs and tracks as people type and save them: the same data, or a refusal with its cause."""

import resource
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given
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


def test_set_overrides_the_file_and_the_sweep():
    changed = CLEAN.replace("1000", "5").replace("0.001", "2")
    assert digest(
        changed + "sweep: {seed: [3, 4]}", set=["episodes=1e3", "behavior.sigma=1e-3", "seed=0"]
    ) == digest(CLEAN)
    with pytest.raises(bg.UsageError, match=r"--set env.state_dim: env.state_dim: must be"):
        digest(CLEAN, set=["env.state_dim=0"])


@pytest.mark.parametrize(
    "track",
    [
        TRACK.encode("utf-8-sig"),
        *(TRACK.replace("\n", end) for end in ("\r\n", "\r", "\n\n", " \n")),
        *(TRACK.replace(" ", gap) for gap in ("\t", "   ", "\xa0")),
        f"\n# my track\n{TRACK.rstrip()}",
    ],
)
def test_ordinary_tracks_give_the_same_data(track):
    assert digest(ON_TRACK, track) == digest(ON_TRACK)


@pytest.mark.parametrize(
    ("track", "message"),
    [
        ("0 0 3\n2 0\n", "line 2: ragged"),
        ("2 1 1 3\n", "no way to the goal"),
        ("2 0 0\n", "no goal"),
        ("", "no start"),
        ("2,0,3\n", "line 1: '2,0,3' is not a cell"),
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
    """Any other exception would reach the user as an unexpected error."""
    try:
        assert len(digest(*arguments, **options)) == 32
    except bg.BasicGymError as error:
        assert str(error)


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


@given(st.sampled_from(list(BUILT_IN)), st.lists(st.tuples(PATHS, VALUES), min_size=5, max_size=15))
def test_any_value_at_any_key_gives_data_or_a_refusal(env_id, changes):
    for path, value in changes:
        valid_or_refused(
            f"episodes: 2\nmax_steps: 5\nenv: {env_id}\nbehavior: greedy", set={path: value}
        )


@given(
    st.lists(
        st.text("abe.=[]{}:,-'\"*&!%#\\ \n01\0", max_size=12)
        | st.builds("{}={}".format, PATHS, st.text(max_size=6)),
        min_size=10,
    )
)
@example(["env.track=\0", "=", "a..b=1", "env.=1", "sweep=3", "sweep.=[1]"])
def test_any_set_text_gives_data_or_a_refusal(assignments):
    for assignment in assignments:
        valid_or_refused(ON_TRACK, set=[assignment])


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(CLEAN)),
            st.integers(0, 4),
            st.binary(max_size=2) | st.sampled_from([*map(str.encode, ":-[]{}&*!|>?%@\t\n\"'")]),
        ),
        min_size=10,
    )
)
def test_any_slip_of_the_keyboard_gives_data_or_a_refusal(edits):
    for at, removed, typed in edits:
        valid_or_refused(CLEAN.encode()[:at] + typed + CLEAN.encode()[at + removed :])


@given(
    st.integers(1, 5).flatmap(
        lambda n: st.lists(
            st.lists(st.sampled_from("000112233x "), min_size=n, max_size=n), max_size=4
        )
    )
)
def test_any_track_gives_data_or_a_refusal(rows):
    valid_or_refused(ON_TRACK + "\ntargets: {t: greedy}", "\n".join(map(" ".join, rows)))
