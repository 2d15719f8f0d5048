"""The tabular engine and its exact values, against plain versions and closed forms."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import basicgym_cli as bg
from basicgym_cli.envs.tabular.optimal import optimal_values
from basicgym_cli.envs.tabular.table import possible_table
from basicgym_cli.envs.tabular.track_file import SHIPPED
from plain_tasks import PlainGraph, PlainGymTable, PlainRacetrack, assert_follows, truth, value
from support import EPSILON, newest, ref, returns

SMALL_TRACK = "1 0 0 0 3\n1 0 0 1 1\n0 0 0 1 1\n2 2 0 1 1\n"
COAST = {"type": "categorical", "probs": [0, 0, 0, 0, 1, 0, 0, 0, 0]}
STRAIGHT = "2 " + "0 " * 120 + "3\n"  # long enough to reach the speed limit


def racetrack(tmp_path, text, slip=0.2):
    (tmp_path / "track.txt").write_text(text)
    return {"id": "Racetrack-v0", "track": "track.txt", "slip": slip}, PlainRacetrack(text, slip)


@pytest.mark.parametrize("track", ["bend", "hairpin", "straight"])
def test_racetrack_follows_its_rules(make, tmp_path, track):
    env, plain = racetrack(tmp_path, SHIPPED[track].read_text() if track in SHIPPED else STRAIGHT)
    rows = make(env, 150, behavior={**EPSILON, "epsilon": 0.1}).to_numpy()
    assert_follows(rows, plain)
    assert set(rows["reward"]) == {-11, -1, 9}
    assert track != "straight" or rows["obs"][:, 3].max() == 10


@pytest.mark.parametrize(("horizon", "slip", "sparse"), [(1, 0, 0), (4, 0.25, 0), (7, 0.4, 1)])
def test_graph_follows_its_rules(make, horizon, slip, sparse):
    env = {"id": "Graph-v0", "horizon": horizon, "slip": slip, "sparse": bool(sparse)}
    assert_follows(make(env, 1000).to_numpy(), PlainGraph(horizon, slip, sparse))


@pytest.mark.parametrize("name", ["FrozenLake", "Taxi", "CliffWalking"])
def test_gymnasium_tables_are_sampled_and_valued(make, name):
    plain = PlainGymTable(gymnasium.make(newest(name)))
    dataset = make(newest(name), 200, max_steps=30, gamma=0.9, truth={})
    assert_follows(dataset.to_numpy(), plain)
    assert truth(dataset) == pytest.approx(value(plain, 0.9, 30, lambda _, q: np.mean(q)), abs=1e-9)


def test_a_wrapped_table_env_is_stepped_not_solved(make):
    def doubled():
        return gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: r + 2)

    dataset = make({"class": doubled}, truth={"episodes": 20})
    assert dataset.manifest["true_values"]["behavior"]["method"] == "monte_carlo"
    assert dataset.to_numpy()["reward"].min() == 2


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0, 0.999), st.integers(2, 300))
def test_graphs_closed_form(make, p, slip, gamma, horizon):
    env = {"id": "Graph-v0", "horizon": horizon, "slip": slip}
    dataset = make(env, 1, gamma=gamma, targets={"t": {"type": "categorical", "probs": [p, 1 - p]}})
    closed = (2 * p - 1) * (1 - 2 * slip) * (1 - gamma**horizon) / (1 - gamma)
    assert truth(dataset, "t") == pytest.approx(closed, abs=1e-9)


def test_a_python_policy_gets_an_exact_value(make):
    target = {"type": "python", "class": ref("policies:by_parity")}
    dataset = make({"id": "Graph-v0", "slip": 0.1}, targets={"t": target})

    def mean(state, q):
        return np.dot([0.3, 0.7] if state[0] % 2 else [0.9, 0.1], q)

    assert truth(dataset, "t") == pytest.approx(value(PlainGraph(4, 0.1, False), 1, 4, mean))


def test_racetracks_values_and_expert_against_recursion(make, tmp_path):
    env, plain = racetrack(tmp_path, SMALL_TRACK)
    dataset = make(env, gamma=0.99, max_steps=150, targets={"best": "greedy"})
    assert truth(dataset) == pytest.approx(
        value(plain, 0.99, 150, lambda _, q: np.mean(q)), abs=1e-9
    )
    assert truth(dataset, "best") == pytest.approx(
        value(plain, 0.99, 150, lambda _, q: max(q)), abs=1e-9
    )


@pytest.mark.parametrize("track", SHIPPED)
def test_racetracks_exact_value_agrees_with_simulation(make, track):
    dataset = make(
        {"id": "Racetrack-v0", "track": track}, 30_000, behavior=EPSILON, gamma=0.98, truth={}
    )
    sample = returns(dataset.to_numpy(["episode", "step", "reward"]), 0.98)
    assert sample.mean() == pytest.approx(truth(dataset), abs=4 * stats.sem(sample))


@pytest.mark.parametrize(
    ("policy", "gamma", "steps"),
    [
        ("uniform", 1, 1000),
        (EPSILON, 0.99, 1000),
        (EPSILON, 1, 7),
        ("greedy", 0, 5),
        (COAST, 1, 300),
    ],
)
def test_a_large_track_is_valued_as_a_small_one_is(make, monkeypatch, policy, gamma, steps):
    config = {"behavior": policy, "gamma": gamma, "max_steps": steps, "truth": {}}
    stepped = truth(make("Racetrack-v0", 1, **config))
    monkeypatch.setattr("basicgym_cli.envs.tabular.racetrack._MANY_STATES", 0)
    assert truth(make("Racetrack-v0", 1, **config)) == pytest.approx(stepped, rel=1e-10)


def test_a_large_track_has_the_same_expert(make, monkeypatch, tmp_path):
    downhill = "\n".join(SHIPPED["bend"].read_text().splitlines()[::-1])
    env, _ = racetrack(tmp_path, downhill)
    config = {"behavior": EPSILON, "targets": {"soft": {"type": "softmax", "tau": 1}}}
    small = make(env, 3000, **config).manifest["digest"]
    monkeypatch.setattr("basicgym_cli.envs.tabular.racetrack._MANY_STATES", 0)
    assert make(env, 3000, **config).manifest["digest"] == small


def test_a_policy_that_never_ends_asks_for_max_steps(make):
    stay = {"type": "categorical", "probs": [0, 0, 0, 1]}
    with pytest.raises(bg.ConfigError, match="set max_steps"):
        make(newest("CliffWalking"), behavior=stay)
    with pytest.raises(bg.ConfigError, match="set max_steps"):
        make(newest("CliffWalking"), behavior=EPSILON, targets={"stay": stay})


@given(st.integers(1, 8), st.integers(1, 4), st.integers(0, 2**32 - 1))
def test_trying_only_the_leading_action_changes_no_bit(n_states, n_actions, seed):
    rng, shape = np.random.default_rng(seed), (n_states, n_actions, 2)
    chance, to = rng.dirichlet([1, 1], shape[:2]), rng.integers(n_states, size=shape)
    reward, ends = rng.integers(-2, 3, shape), rng.random(shape) < 0.2
    plain, change = np.zeros(n_states), 1
    while change > 1e-14:
        before = plain.copy()
        for s in reversed(range(n_states)):
            plain[s] = (chance[s] * (reward[s] + 0.99 * plain[to[s]] * ~ends[s])).sum(axis=1).max()
        change = (abs(plain - before) / (1 + abs(plain))).max()
    table = possible_table(chance, to, reward, ends, np.eye(n_states)[0])
    np.testing.assert_array_equal(optimal_values(table, np.arange(n_states))[:-1], plain)
