"""The user's own table, and tables as policies."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import basicgym_cli as bg
from plain_tasks import PlainArrays, PlainSepsis, assert_follows, truth, value
from support import EPSILON

ENV = {"id": "table", "path": "mdp.npz"}
TABLE = {"type": "table", "path": "policy.npy"}


def arrays(n_states=6, n_actions=3):
    """Its numbers are exact in float32. The last two states are terminal."""
    rng = np.random.default_rng(0)
    return {
        "transitions": rng.multinomial(8, [1 / n_states] * n_states, (n_states, n_actions)) / 8,
        "rewards": rng.integers(-3, 4, (n_states, n_actions, n_states)).astype(float),
        "start": np.append([0.5, 0.5], np.zeros(n_states - 2)),
        "terminal": np.arange(n_states) >= n_states - 2,
    }


def changed(name, index, to):
    values = arrays()[name]
    values[index] = to
    return {name: values}


def save(changes=(), saver=np.savez):
    saved = {name: a for name, a in (arrays() | dict(changes)).items() if a is not None}
    saver("mdp.npz", **saved)
    return saved


@pytest.mark.parametrize("rewards", [{}, {"rewards": arrays()["rewards"][..., 0]}])
def test_it_is_sampled_valued_and_solved(make, rewards):
    plain = PlainArrays(**save(rewards))
    dataset = make(ENV, 500, gamma=0.99, targets={"best": "greedy"})
    assert_follows(dataset.to_numpy(), plain)
    for name, combine in {"behavior": np.mean, "best": max}.items():
        expected = value(plain, 0.99, 150, lambda _, q, combine=combine: combine(q))
        assert truth(dataset, name) == pytest.approx(expected, abs=1e-8)


SAME = {
    "float32": {name: a.astype(np.float32) for name, a in arrays().items()},
    "big-endian": {"transitions": arrays()["transitions"].astype(">f8")},
    "transposed": {name: np.asfortranarray(a) for name, a in arrays().items()},
    "integer rewards": {"rewards": arrays()["rewards"].astype(np.int8)},
    "integer flags": {"terminal": [0, 0, 0, 0, 1, 1]},
    "terminal states": {"terminal": [5, 4]},
    "zero rows": changed("transitions", np.s_[4:], 0),
    "absorbing rows": changed("transitions", np.s_[4:], np.eye(6)[4:, None]),
    "other arrays": {"gamma": 0.9, "names": np.array([{"a": 1}])},
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_files_as_people_save_them_give_the_same_data(make, monkeypatch, name, saver):
    save()
    clean = make(ENV, behavior=EPSILON, truth={})
    save(SAME[name], saver)
    monkeypatch.setattr("basicgym_cli.core.array_file._PIECE", 25)
    other = make(ENV, behavior=EPSILON, truth={})
    assert (other.manifest["digest"], truth(other)) == (clean.manifest["digest"], truth(clean))


def test_rounded_rows_lose_no_probability(make):
    thirds = np.full((3, 1, 3), 1 / 3, np.float32)
    np.savez("mdp.npz", transitions=thirds, rewards=np.ones((3, 1)), start=thirds[0, 0])
    assert truth(make(ENV, 1, max_steps=1000, truth={})) == pytest.approx(1000, abs=1e-9)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (changed("transitions", (2, 1), 0.1), r"transitions\[2, 1\] sums to 0.6, not 1"),
        (changed("transitions", (3, 0), 0), r"transitions\[3, 0\] sums to 0, not 1"),
        (changed("transitions", (1, 2, 3), np.nan), r"transitions\[1, 2, 3\] is NaN"),
        (changed("transitions", (1, 2, 3), -0.5), r"transitions\[1, 2, 3\] is -0.5"),
        (changed("rewards", (0, 1, 5), np.inf), r"rewards\[0, 1, 5\] is inf"),
        ({"rewards": changed("rewards", (0, 1, 5), np.nan)["rewards"].copy("F")}, r"\[0, 1, 5\]"),
        (changed("start", 0, 0.4), "start sums to 0.9, not 1"),
        (changed("start", [0, 5], [0, 0.5]), r"start\[5\] is 0.5, but that state is terminal"),
        ({"transitions": np.ones((3, 6, 6)) / 6}, r"\(3, 6, 6\), not \(S, A, S\).*transpose"),
        ({"rewards": np.ones(6)}, r"rewards has shape \(6,\), not \(6, 3\) or \(6, 3, 6\)"),
        ({"terminal": [4, 6]}, r"terminal\[1\] is 6"),
        ({"terminal": [True, False]}, r"terminal has shape \(2,\), not \(6,\)"),
        ({"terminal": [0, 0, 0, 1, 1]}, "neither 6 flags nor"),
        ({"terminal": None, "terminals": [5]}, "'terminals' marks the ends"),
        ({"terminal": None}, "set max_steps"),
        ({"start": None}, "no array 'start', only: transitions, rewards, terminal"),
        ({"rewards": np.array([Trap()])}, "rewards holds object values"),
    ],
)
def test_a_faulty_table_is_refused_with_the_place(make, changes, message):
    save(changes)
    with pytest.raises(bg.ConfigError, match=message):
        make(ENV)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_a_damaged_file_is_refused(make, saver):
    save(saver=saver)
    whole = Path("mdp.npz").read_bytes()
    for damaged in (b"", b"0,1\n", whole[:-30], whole[:200] + b"\x07\x07" + whole[202:]):
        Path("mdp.npz").write_bytes(damaged)
        with pytest.raises(bg.ConfigError, match=r"mdp\.npz"):
            make(ENV)


def test_an_edited_table_is_made_again():
    config = {"env": ENV, "episodes": 20}
    save()
    before = bg.generate(config, "out", workers=1).manifest["digest"]
    save({"rewards": np.ones((6, 3))})
    assert bg.generate(config, "out", workers=1, force=True).manifest["digest"] != before


def test_a_table_of_icu_sepsis_size_is_valued_without_its_dense_arrays(make):
    rng, shape = np.random.default_rng(0), (716, 25, 716)
    transitions = rng.random(shape) * (rng.random(shape) < 0.118)
    transitions /= transitions.sum(axis=2, keepdims=True)
    assert np.count_nonzero(transitions) > 1_500_000
    rewards, start = np.broadcast_to(np.arange(716) == 714, shape), np.eye(716)[0]
    np.savez(
        "mdp.npz", transitions=transitions, rewards=rewards, start=start, terminal=range(680, 716)
    )
    chain = transitions.mean(axis=1)[:680]
    expected = np.linalg.solve(np.eye(680) - chain[:, :680], chain[:, 714])[0]
    assert truth(make(ENV, truth={})) == pytest.approx(expected, abs=1e-10)

    np.savez(
        "mdp.npz", transitions=np.eye(716)[:, None].repeat(25, 1), rewards=rewards, start=start
    )
    tracemalloc.start()
    make(ENV, 1, max_steps=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < transitions.nbytes / 2


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_table_policy_is_followed_and_valued(make, dtype):
    plain, probs = PlainArrays(**save()), np.random.default_rng(1).dirichlet([1, 1, 1], 6)
    probs[4:] = 0  # no action is taken there
    np.save("policy.npy", probs.astype(dtype))
    dataset = make(ENV, 20_000, behavior=TABLE, truth={})
    rows = dataset.to_numpy()
    np.testing.assert_allclose(rows["pscore"], probs[rows["obs"], rows["action"]], rtol=1e-6)
    taken = rows["action"][rows["obs"] == 0]
    np.testing.assert_allclose(np.bincount(taken) / len(taken), probs[0], atol=0.015)
    expected = value(plain, 1, 150, lambda state, q: probs[state[0]] @ q)
    assert truth(dataset) == pytest.approx(expected, abs=1e-6)


def test_a_table_base_gives_scores_and_may_forbid_actions(make):
    save()
    np.save("policy.npy", np.tile([[1, 2, -np.inf], [5, 4, 0]], (3, 1)))
    targets = {"soft": {"type": "softmax", "tau": 1, "base": TABLE}}
    rows = make(ENV, 300, behavior={**EPSILON, "base": TABLE}, targets=targets).to_numpy()
    expected = np.array([[0.15, 0.85, 0], [0.8, 0.1, 0.1]])[rows["obs"] % 2, rows["action"]]
    np.testing.assert_allclose(rows["pscore"], expected)
    even = rows["probs_soft"][rows["obs"] % 2 == 0]
    np.testing.assert_allclose(even[0], np.array([1, np.e, 0]) / (1 + np.e))


@pytest.mark.parametrize(
    ("env", "levels", "n_actions"),
    [
        ("Blackjack-v1", (32, 11, 2), 2),
        ("Sepsis-v0", (2, 3, 3, 2, 5, 2, 2, 2), PlainSepsis.n_actions),
    ],
)
@pytest.mark.parametrize("flat", [True, False])
def test_several_components_pick_a_row_in_row_major_order(make, env, levels, n_actions, flat):
    probs = np.random.default_rng(0).dirichlet(np.ones(n_actions), levels)
    np.save("policy.npy", probs.reshape(-1, n_actions) if flat else probs)
    frame = make(env, behavior=TABLE).to_pandas()
    index = [frame[f"obs_{i}"] for i in range(len(levels))]
    np.testing.assert_allclose(frame["pscore"], probs[*index, frame["action"]])


@pytest.mark.parametrize(
    ("env", "probs", "message"),
    [
        (ENV, np.ones((3, 6)) / 6, r"\(3, 6\), not \(states, actions\) = \(6, 3\)"),
        (ENV, np.ones((6, 3)), r"policy.npy\[0\] sums to 3, not 1"),
        (ENV, np.eye(6, 3), r"policy.npy\[3\] sums to 0, not 1"),
        (ENV, np.full((6, 3), np.nan), r"\[0, 0\] is NaN"),
        (ENV, np.array([Trap()]), "object values"),
        ("Blackjack-v1", np.zeros((704, 2)), "sums to 0, not 1, and episodes get there"),
        ("CartPole-v1", np.ones((1, 2)) / 2, "needs observations of whole numbers"),
    ],
)
def test_a_faulty_policy_table_is_refused(make, env, probs, message):
    save()
    np.save("policy.npy", probs)
    with pytest.raises(bg.BasicGymError, match=message):
        make(env, behavior=TABLE)
    assert not Path("unpickled").exists()
