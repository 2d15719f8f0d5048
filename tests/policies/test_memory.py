"""`per_episode`: policies with a memory, as behaviours and as targets."""

import itertools

import gymnasium
import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from support import assert_same_rows, ref, returns
from user_code.memories import Pid


def remembering(name, **args):
    return {"type": "python", "class": ref(f"memories:{name}"), "args": args, "per_episode": True}


def test_a_pid_acts_as_it_does_alone_in_gymnasium(make):
    behavior = {"type": "greedy", "base": remembering("Pid")}
    dataset = make("CartPole-v1", 70, max_steps=200, behavior=behavior, truth={"episodes": 20})
    assert dataset.manifest["true_values"]["behavior"]["value"] == 200
    rows, pid = dataset.select([69]).to_numpy(), Pid()
    pid.reset()
    assert [np.argmax(pid(obs)) for obs in rows["obs"]] == rows["action"].tolist()
    assert rows["obs"][-1] in gymnasium.make("CartPole-v1").observation_space


def test_pscores_are_given_the_history_for_any_workers(make):
    config = {"behavior": remembering("Sticky", stay=0.8), "truth": {"episodes": 2}}
    config["targets"] = {"t": remembering("Sticky", stay=0.6)}
    rows = make("CartPole-v1", 200, **config).to_numpy()
    first, stayed = rows["step"] == 0, rows["action"] == np.roll(rows["action"], 1)
    for column, stay in (("pscore", 0.8), ("pscore_t", 0.6)):
        np.testing.assert_allclose(
            rows[column], np.where(first, 0.5, np.where(stayed, stay, 1 - stay))
        )
    assert stats.binomtest(stayed[~first].sum(), (~first).sum(), 0.8).pvalue > 1e-3
    several = make("CartPole-v1", 200, 2, **config, output={"rows_per_file": 500})
    assert_same_rows(rows, several.to_numpy())


def test_a_target_with_memory_has_its_true_value_and_unbiased_weights(make):
    def chance_and_return(actions):
        """On Graph, action 0 pays 1 and action 1 pays -1, and the last step pays as the third."""
        chance = 0.5 * np.prod([0.9 if action == 0 else 0.1 for action in actions[1:]])
        return chance, sum(1 - 2 * action for action in [*actions, actions[-1]])

    exact = sum(np.prod(chance_and_return(a)) for a in itertools.product([0, 1], repeat=3))
    dataset = make("Graph-v0", 3000, targets={"t": remembering("WinStay", stay=0.9)})
    truth = dataset.manifest["true_values"]["t"]
    assert truth["method"] == "monte_carlo"
    assert truth["value"] == pytest.approx(exact, abs=4 * truth["stderr"])
    rows = dataset.to_numpy()
    weights = np.multiply.reduceat(rows["pscore_t"] / rows["pscore"], np.arange(0, 12_000, 4))
    sample = weights * returns(rows)
    assert sample.mean() == pytest.approx(exact, abs=4 * stats.sem(sample))


def test_a_continuous_base_observes_the_action_that_the_env_got(make):
    behavior = {"type": "sample", "base": remembering("Smooth")}
    rows = make("Pendulum-v1", 5, max_steps=40, behavior=behavior).to_numpy()
    action = rows["action"][:, 0].astype(float)
    mean = np.where(rows["step"] == 0, 0, 0.5 * np.roll(action, 1).clip(-2, 2))
    assert abs(action).max() > 2
    np.testing.assert_allclose(rows["pscore"], stats.norm(mean, 1.5).pdf(action), rtol=1e-5)


@pytest.mark.parametrize("name", ["Forgetful", "SharedMemory"])
def test_memory_that_outlives_or_crosses_episodes_is_refused(make, name):
    with pytest.raises(bg.UserCodeError, match=name):
        make("CartPole-v1", behavior=remembering(name, stay=0.8))


def test_a_function_cannot_be_per_episode(make):
    behavior = {"type": "python", "class": ref("policies:lean"), "per_episode": True}
    with pytest.raises(bg.ConfigError, match="write a class"):
        make("CartPole-v1", behavior=behavior)


def test_estimators_that_need_a_markov_target_are_withheld_with_the_reason(make):
    targets = {"sticky": remembering("Sticky", stay=0.6), "plain": "uniform"}
    dataset = make("Graph-v0", 200, targets=targets, truth={"episodes": 20})
    found = bg.evaluate(dataset)
    given = found.groupby("target")["estimator"].agg(set)
    assert given["plain"] - given["sticky"] == {"dm", "mis", "drl", "magic"}
    (note,) = (note for note in found.attrs["notes"] if "sticky: no dm" in note)
    assert "because it has memory" in note
