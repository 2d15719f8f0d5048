"""The standard domains of off-policy evaluation, against plain versions and known values."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import basicgym_cli as bg
from plain_tasks import (
    PlainArrays,
    PlainGraphMc,
    PlainGridworld,
    PlainSepsis,
    assert_follows,
    truth,
    value,
)
from support import EPSILON, assert_same_rows


def around_expert(*epsilons):
    return {f"t{i}": {**EPSILON, "epsilon": epsilon} for i, epsilon in enumerate(epsilons)}


def values_of(make, env, targets, **config):
    dataset = make(env, 1, targets=targets, **config)
    return [truth(dataset, name) for name in targets]


def test_sepsis_follows_its_rules(make):
    assert_follows(make("Sepsis-v0", 1500).to_numpy(), PlainSepsis())


def test_sepsis_redraws_a_start_that_would_be_an_end(make):
    first = make("Sepsis-v0", 100_000, max_steps=1).to_numpy()["obs"]
    assert set((first[:, 1:5] != (1, 1, 1, 2)).sum(axis=1)) == {1, 2}
    assert stats.binomtest(first[:, 0].sum(), len(first), 0.189729).pvalue > 1e-3


@pytest.mark.parametrize("slip", [0, 0.2, 1])
def test_gridworld_follows_its_rules(make, slip):
    rows = make({"id": "Gridworld-v0", "slip": slip}, 300, behavior=EPSILON).to_numpy()
    assert_follows(rows, PlainGridworld(slip))
    assert len(set(rows["obs"][rows["step"] == 0])) == 15


def test_graph_mc_follows_its_rules(make):
    rows = make("Graph-MC-v0", 40).to_numpy()
    assert_follows(rows, PlainGraphMc())
    assert (rows["obs"].min(), rows["next_obs"].max(), rows["step"].max()) == (0, 21, 249)


@pytest.mark.parametrize(
    ("env", "gamma", "targets", "expected"),
    [
        ("Sepsis-v0", 1, around_expert(1, 0, 0.4 / 7), [-0.716435, 0.561363, 0.463823]),
        ("Gridworld-v0", 0.98, around_expert(0.1, 0.6, 1), [0.611761, -0.598096, -1.353434]),
        (
            {"id": "Gridworld-v0", "slip": 0.2},
            0.98,
            around_expert(0.1, 0.6, 1),
            [0.330307, -0.630443, -1.353434],
        ),
        ("Graph-MC-v0", 0.99, around_expert(1, 0.4), [-75.003651, -16.693982]),
    ],
)
def test_known_values(make, env, gamma, targets, expected):
    assert values_of(make, env, targets, gamma=gamma) == pytest.approx(expected, abs=1e-6)


@given(st.integers(1, 12), st.sampled_from([0, 0.2, 0.9]), st.booleans(), st.data())
def test_groups_change_only_what_graph_shows(make, horizon, slip, sparse, data):
    groups = data.draw(st.integers(1, 2 * horizon - 1))
    env = {"id": "Graph-v0", "horizon": horizon, "slip": slip, "sparse": sparse}
    targets = {"fixed": {"type": "categorical", "probs": [0.8, 0.2]}, "best": "greedy"}
    plain, grouped = (
        make(one, 20, targets=targets, record=["state"]) for one in (env, env | {"groups": groups})
    )
    runs = np.array_split(np.arange(1, 2 * horizon), groups)
    shown = np.array([0] + [number for number, run in enumerate(runs) for _ in run])
    rows, seen = plain.to_numpy(), grouped.to_numpy()
    assert_same_rows(rows, seen, ["state", "action", "reward", "terminated"])
    assert_same_rows(
        {name: shown[rows[name]] for name in ("obs", "next_obs")}, seen, ["obs", "next_obs"]
    )
    assert grouped.observation_space == gymnasium.spaces.Discrete(groups)
    for name in targets:
        assert truth(grouped, name) == pytest.approx(truth(plain, name), abs=1e-12)


def plain_garnet(n_states, n_actions, branching, seed):
    random = np.random.RandomState(seed).random_sample
    pairs, deck, successors = list(np.ndindex(n_states, n_actions)), list(range(n_states)), {}
    for pair in pairs:
        for k in range(branching):
            other = k + int(random() * (n_states - k))
            deck[k], deck[other] = deck[other], deck[k]
        successors[pair] = deck[:branching]
    transitions = np.zeros((n_states, n_actions, n_states))
    for pair in pairs:
        transitions[pair][successors[pair]] = np.diff([0, *sorted(random(branching - 1)), 1])
    assert ((transitions > 0).sum(axis=2) == branching).all()
    rewards = random((n_states, n_actions))
    return PlainArrays(transitions, rewards, np.ones(n_states), [False] * n_states)


@pytest.mark.parametrize("size", [(1, 1, 1), (12, 3, 1), (12, 3, 4), (6, 2, 6)])
def test_garnet_follows_its_rules(make, size):
    env = dict(zip(("n_states", "n_actions", "branching"), size, strict=True))
    dataset = make({"id": "Garnet-v0", **env, "random_state": 7}, 40, gamma=0.9, truth={})
    plain = plain_garnet(*size, seed=7)
    assert_follows(dataset.to_numpy(), plain)
    assert dataset.manifest["rows"] == 40 * 50
    assert truth(dataset) == pytest.approx(value(plain, 0.9, 50, lambda _, q: np.mean(q)), abs=1e-9)


def test_garnets_successors_are_uniform(make):
    env = {"id": "Garnet-v0", "n_states": 10, "n_actions": 5000, "branching": 1}
    rows = make(env, 4000, max_steps=1).to_numpy()
    assert stats.chisquare(np.bincount(rows["next_obs"])).pvalue > 1e-3
    assert stats.kstest(rows["reward"], "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"id": "Garnet-v0", "n_states": 2}, "at most n_states"),
        ({"id": "Garnet-v0", "n_states": 10**9}, "the limit is 20,000,000"),
        ({"id": "Graph-v0", "groups": 8}, "at most 7"),
    ],
)
def test_impossible_sizes_are_refused(make, env, message):
    with pytest.raises(bg.ConfigError, match=message):
        make(env)
