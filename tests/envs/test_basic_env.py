"""BasicEnv against scope-rl's own classes."""

import basicgym
import numpy as np
import pytest
from basicgym.envs.simulator.function import RewardFunction, StateTransitionFunction
from scipy import special, stats

SIZES = [(1, 1, 0), (5, 3, 12345), (10, 5, 1), (3, 7, 99), (40, 2, 2**32 - 1)]
RECORD = ["state", "expected_reward"]


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
@pytest.mark.parametrize(("state_dim", "action_dim", "random_state"), SIZES)
def test_same_world_as_upstream(make, action_type, state_dim, action_dim, random_state):
    world = {"state_dim": state_dim, "action_dim": action_dim, "random_state": random_state}
    rows = make({"id": "BasicEnv", "action_type": action_type, **world}, record=RECORD).to_numpy()
    upstream = basicgym.BasicEnv(action_type=action_type, **world)
    actions = (
        upstream.action_context[rows["action"]] if action_type == "discrete" else rows["action"]
    )
    transition, reward = StateTransitionFunction(**world), RewardFunction(**world)
    pairs = list(zip(rows["state"], actions.astype(float), strict=True))
    np.testing.assert_allclose(rows["next_obs"], [transition.step(*p) for p in pairs], atol=1e-5)
    means = [reward.mean_reward_function(*pair) for pair in pairs]
    np.testing.assert_allclose(rows["reward"], means, atol=1e-5)
    np.testing.assert_array_equal(rows["terminated"], rows["step"] == 9)
    assert not rows["truncated"].any()


def test_a_given_action_context_is_used(make):
    context = [[1.0, 0.0], [0.5, -2.0]]
    env = {"id": "BasicEnv-discrete-v0", "n_actions": 2, "action_dim": 2, "action_context": context}
    rows = make(env, record=RECORD).to_numpy()
    reward = RewardFunction(state_dim=5, action_dim=2, random_state=12345)
    actions = np.array(context)[rows["action"]]
    means = list(map(reward.mean_reward_function, rows["state"], actions, strict=True))
    np.testing.assert_allclose(rows["reward"], means, atol=1e-5)


def test_binary_rewards_are_bernoulli_around_the_sigmoid(make):
    plain, binary = (
        make({"id": "BasicEnv", "reward_type": kind}, 5000, record=RECORD).to_numpy()
        for kind in ("continuous", "binary")
    )
    chance = binary["expected_reward"]
    np.testing.assert_allclose(chance, special.expit(plain["expected_reward"]), atol=1e-12)
    assert set(binary["reward"]) == {0, 1}
    for half in (chance < np.median(chance), chance >= np.median(chance)):
        assert abs((binary["reward"] - chance)[half].mean()) < 4 * 0.5 / np.sqrt(half.sum())


def test_both_noises_are_normal_and_starts_lie_evenly_on_the_sphere(make):
    env = {"id": "BasicEnv", "state_dim": 3, "reward_std": 0.3, "obs_std": 2}
    dataset = make(env, 3000, record=RECORD)
    rows = dataset.to_numpy()
    assert stats.kstest((rows["reward"] - rows["expected_reward"]) / 0.3, "norm").pvalue > 1e-3
    assert stats.kstest((rows["obs"] - rows["state"]).ravel() / 2, "norm").pvalue > 1e-3
    np.testing.assert_allclose(np.linalg.norm(rows["state"], axis=1), 1)
    heights = rows["state"][rows["step"] == 0, 0]  # uniform on a sphere, by Archimedes
    assert stats.kstest(heights, stats.uniform(-1, 2).cdf).pvalue > 1e-3
    assert all(obs in dataset.observation_space for obs in rows["obs"][:200])


def test_no_two_episodes_or_seeds_share_noise(make):
    env = {"id": "BasicEnv", "reward_std": 1}
    both = [make(env, 2000, seed=seed, record=RECORD).to_numpy() for seed in (0, 1)]
    noise = np.concatenate([rows["reward"] - rows["expected_reward"] for rows in both])
    assert len(np.unique(noise.round(13))) == len(noise)


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
def test_no_action_beats_the_expert(make, action_type):
    env = {"id": "BasicEnv", "action_type": action_type, "step_per_episode": 1}
    best = make(env, 500, behavior="greedy").to_numpy()["reward"]
    other = make(env, 500).to_numpy()["reward"]  # one seed, so the same states
    assert (best >= other - 1e-7).all()
    assert best.mean() > other.mean() + 0.1


@pytest.mark.parametrize(("max_steps", "ends"), [(4, (0, 1)), (10, (1, 1)), (20, (1, 0))])
def test_max_steps_truncates_but_does_not_lengthen(make, max_steps, ends):
    rows = make("BasicEnv", 1, max_steps=max_steps).to_numpy()
    assert len(rows["step"]) == min(max_steps, 10)
    assert (rows["terminated"][-1], rows["truncated"][-1]) == ends
