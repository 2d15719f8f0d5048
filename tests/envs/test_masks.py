"""With `action_mask`, no policy takes an illegal action, and every figure knows it."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from plain_tasks import PlainGymTable, truth, value
from support import EPSILON, LINEAR, newest, ref, returns

TAXI = {"id": newest("Taxi"), "action_mask": True}


def lights(form="info"):
    return {"class": ref("tasks:Lights"), "args": {"form": form}, "action_mask": True}


def policies(n_states, n_actions):
    weights = np.arange(1, n_actions + 1) / np.arange(1, n_actions + 1).sum()
    np.save("policy.npy", np.tile(weights, (n_states, 1)))
    table = {"type": "table", "path": "policy.npy"}
    python = {"type": "python", "class": lambda obs: np.tile(weights, (len(obs), 1))}
    return {
        "uniform": "uniform",
        "categorical": {"type": "categorical", "probs": weights.tolist()},
        "first": {"type": "categorical", "probs": np.eye(n_actions)[0].tolist()},
        "table": table,
        "python": python,
        "epsilon": {**EPSILON, "base": LINEAR},
        "softmax": {"type": "softmax", "tau": 1, "base": table},
        "greedy": {"type": "greedy", "base": python},
    }


KINDS = ("uniform", "categorical", "first", "table", "python", "epsilon", "softmax", "greedy")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("env", "size"), [(TAXI, (500, 6)), (lights(), (16, 4))])
def test_every_policy_keeps_to_the_mask(make, env, size, kind):
    policy = policies(*size)[kind]
    config = {"behavior": policy, "targets": {"twin": policy}, "truth": {"episodes": 400}}
    dataset = make(env, 400, max_steps=10, **config)
    rows, found = dataset.to_numpy(), dataset.manifest["true_values"]["twin"]
    probs, taken = rows["probs_twin"], np.eye(size[1], dtype=bool)[rows["action"]]
    assert rows["mask"][taken].all()
    assert not probs[~rows["mask"]].any()
    np.testing.assert_allclose(probs.sum(axis=1), 1)
    np.testing.assert_allclose(rows["pscore"], probs[taken])
    spread = np.sqrt((probs * (1 - probs)).sum(axis=0))
    assert (np.abs((taken - probs).sum(axis=0)) <= 4 * spread + 1e-9).all()
    error = np.hypot(stats.sem(returns(rows)), found["stderr"])
    assert found["value"] == pytest.approx(returns(rows).mean(), abs=4 * error + 0.02)


@pytest.mark.parametrize("backend", [{}, {"backend": "gymnasium"}])
def test_taxis_masks_are_gymnasiums(make, backend):
    taxi = gymnasium.make(TAXI["id"]).unwrapped
    rows = make(TAXI | backend, behavior=EPSILON).to_numpy()
    np.testing.assert_array_equal(rows["mask"], [taxi.action_mask(obs) for obs in rows["obs"]])
    assert rows["terminated"].sum() == 50


def test_taxis_exact_values_against_recursion(make):
    taxi = gymnasium.make(TAXI["id"])
    dataset = make(TAXI, max_steps=25, gamma=0.99, targets={"best": "greedy"})
    for name, combine in {"behavior": np.mean, "best": max}.items():

        def among_legal(state, q, combine=combine):
            return combine(np.array(q)[taxi.unwrapped.action_mask(state[0]) == 1])

        expected = value(PlainGymTable(taxi), 0.99, 25, among_legal)
        assert truth(dataset, name) == pytest.approx(expected, abs=1e-9)


def test_the_expert_plans_without_illegal_actions(make):
    """Action 0 leads to a prize that may not be taken, and action 1 to a smaller one."""
    transitions = np.eye(4)[[[1, 2], [3, 3], [3, 3], [3, 3]]]
    table = {"rewards": [[0, 0], [10, 0], [1, 1], [0, 0]], "start": np.eye(4)[0], "terminal": 3}
    mask = [[1, 1], [0, 1], [1, 1], [0, 0]]
    np.savez("mdp.npz", transitions=transitions, action_mask=mask, **table)
    for masked, best in ((False, 10), (True, 1)):
        env = {"id": "table", "path": "mdp.npz", "action_mask": masked}
        assert truth(make(env, behavior="greedy", truth={})) == best


def test_coverage_counts_legal_actions_only(make):
    env = {"id": "FrozenLake-v1", "wrappers": [ref("tasks:NeverLeft")], "action_mask": True}
    for probs, covered in (([0, 0.2, 0.4, 0.4], True), ([0.2, 0, 0.4, 0.4], False)):
        behavior = {"type": "categorical", "probs": probs}
        dataset = make(env, behavior=behavior, targets={"t": "uniform"}, truth={"episodes": 2})
        assert dataset.manifest["coverage"]["t"]["covered"] == covered


def test_estimates_find_the_masked_value(make):
    config = {"behavior": {**EPSILON, "epsilon": 0.4}, "targets": {"t": EPSILON}}
    dataset = make(TAXI, 20_000, max_steps=20, **config)
    estimates = bg.evaluate(dataset, estimators=["pdis", "dr", "dm"])
    np.testing.assert_allclose(estimates["estimate"], truth(dataset, "t"), atol=0.5)


def test_a_method_gives_the_same_rows_as_info(make):
    assert make(lights("method")).manifest["digest"] == make(lights()).manifest["digest"]


def dials(counts, form):
    args = {"counts": counts, "form": form}
    return {"class": ref("tasks:Dials"), "args": args, "action_mask": True}


@pytest.mark.parametrize("form", ["flat", "joint", "tuple"])
def test_masks_of_several_components(make, form):
    dataset = make(dials([2, 3], form))
    labels = dataset.actions.labels
    assert {tuple(labels[a]) for a in dataset.to_numpy()["action"]} == {(1, 0), (1, 2)}


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lights("absent"), "gave no action mask"),
        (lights("indices"), "1 for a legal action and 0 for any other"),
        (lights("none"), "allows no action"),
        (lights("short"), "3 entries for 4 actions"),
        (dials([2, 2], "flat"), "return a tuple"),
        ({"id": "FrozenLake-v1", "action_mask": True}, "has no masks"),
        ({"id": "CartPole-v1", "action_mask": True}, "has no masks"),
        ({"id": "Pendulum-v1", "backend": "gymnasium", "action_mask": True}, "needs discrete"),
    ],
)
def test_a_faulty_mask_is_refused(make, env, message):
    with pytest.raises(bg.BasicGymError, match=message):
        make(env)
