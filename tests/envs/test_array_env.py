"""ArrayEnv, against its twin that steps one episode at a time."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from support import LINEAR, ref, returns
from user_code.tasks import Drift


def task(name, **keys):
    return {"class": ref(f"tasks:{name}"), **keys}


def test_it_logs_the_same_process_as_a_simple_env(make):
    arrays, simple = (make(task(name), 3000).to_numpy() for name in ("Drift", "SimpleDrift"))
    assert stats.ks_2samp(returns(arrays), returns(simple)).pvalue > 1e-3
    np.testing.assert_array_equal(arrays["obs"][:, 1], arrays["step"])
    np.testing.assert_array_equal(arrays["terminated"], np.abs(arrays["next_obs"][:, 0]) > 3)
    noise = (arrays["next_obs"] - arrays["obs"])[:, 0] - (2 * arrays["action"] - 1)
    assert stats.kstest(noise / 0.5, "norm").pvalue > 1e-3


def test_batches_and_true_values_have_their_own_noise(make):
    dataset = make(task("Drift"), 20_000, max_steps=2, record=["state"], truth={})
    rows, truth = dataset.to_numpy(), dataset.manifest["true_values"]["behavior"]
    assert (
        len(np.unique(rows["state"][:, 0]))
        == len(rows["step"])
        == 40_000 - (rows["terminated"][rows["step"] == 0].sum())
    )
    assert truth["value"] == pytest.approx(returns(rows).mean(), abs=4 * stats.sem(returns(rows)))


def test_integer_states_masks_and_observe(make):
    rows = make(task("Stock", action_mask=True), 300, record=["state"]).to_numpy()
    level = rows["state"][:, 0]
    np.testing.assert_array_equal(rows["obs"][:, 0], level > 1)
    np.testing.assert_array_equal(rows["mask"], level[:, None] + np.arange(3) < 4)
    np.testing.assert_allclose(rows["pscore"], 1 / np.minimum(4 - level, 3))


def test_continuous_actions_and_one_reward_for_all(make):
    behavior = {"type": "gaussian", "sigma": 2, "base": LINEAR}
    rows = make(task("Steer"), behavior=behavior).to_numpy()
    executed = rows["action"].clip([-1, -2], [1, 2])
    np.testing.assert_allclose(rows["next_obs"], rows["obs"] + executed, atol=1e-5)
    assert (rows["reward"] == -1).all()


def test_a_factory_and_wrappers_work(make):
    env = {"class": lambda: Drift(), "wrappers": ["TimeAwareObservation"]}
    rows = make(env).to_numpy()
    np.testing.assert_array_equal(rows["obs"][:, 1:], np.column_stack([rows["step"]] * 2))
    assert len(set(rows["obs"][rows["step"] == 0, 0])) == 50


def counting(self, states, rng):
    self.calls = getattr(self, "calls", 0) + 1
    return np.full(len(states), self.calls % 3 / 10)


def stepping(change):
    return lambda self, *given: change(*Drift.step(self, *given))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"noise": lambda self, states, rng: rng.normal()}, "the same noise"),
        ({"noise": lambda self, states, rng: np.random.normal()}, "the same noise"),
        ({"reset": lambda self, n, rng: np.tile(rng.random(2), (n, 1))}, "same noise at the start"),
        ({"noise": lambda self, states, rng: states[:, 0].mean()}, "mixes the episodes"),
        ({"noise": counting}, "state is kept"),
        (
            {"noise": lambda self, states, rng: np.random.default_rng(1).normal(size=len(states))},
            "place in the batch",
        ),
        ({"observe": lambda self, states: states - states.mean(axis=0)}, "observe mixes"),
        ({"observe": lambda self, states: states + np.random.normal()}, "observe gives a whole"),
        ({"reset": lambda self, n, rng: rng.random((2, n))}, r"shape \(2, 7\), not shape \(7, 2\)"),
        ({"step": stepping(lambda s, r, d: (s, r, d, d, {}))}, r"must return \(states, rewards"),
        ({"step": stepping(lambda s, r, d: (s, d, r))}, "done true or false"),
        ({"step": stepping(lambda s, r, d: (s, r * np.nan, d))}, "rewards, returned NaN"),
        ({"step": stepping(lambda s, r, d: (s, r.sum(), d))}, "mixes the episodes|same noise"),
        ({"step": stepping(lambda s, r, d: (s, r, d.any()))}, "mixes the episodes|same noise"),
    ],
)
def test_careless_code_is_refused(make, methods, message):
    with pytest.raises(bg.BasicGymError, match=message):
        make({"class": type("Careless", (Drift,), methods)})


def stable_baselines():
    from stable_baselines3.common.vec_env import DummyVecEnv

    return DummyVecEnv([lambda: gymnasium.make("CartPole-v1")])


@pytest.mark.parametrize(
    "factory",
    [
        lambda: gymnasium.make_vec("CartPole-v1", 2),
        lambda: gymnasium.make_vec("CartPole-v1", 2, "sync"),
        stable_baselines,
    ],
)
def test_a_vector_env_is_told_what_to_pass(make, factory):
    with pytest.raises(bg.ConfigError, match=r"is a vector env.*one plain env.*ArrayEnv"):
        make({"class": factory})
