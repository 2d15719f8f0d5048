"""The classic control tasks against Gymnasium's own classes."""

import gymnasium
import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from support import EPSILON, TRUNCATED, last_rows, returns

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")

# Beyond the states that episodes visit: walls, speed limits and goals.
CORNERS = {
    "CartPole-v1": ([-2.5, -3, -0.25, -3], [2.5, 3, 0.25, 3]),
    "Pendulum-v1": ([-10, -8], [10, 8]),
    "MountainCar-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "MountainCarContinuous-v0": ([-1.2, -0.07], [0.6, 0.07]),
    "Acrobot-v1": ([-3.14, -3.14, -12.5, -28], [3.14, 3.14, 12.5, 28]),
}
CASES = [
    ("CartPole-v0", {}, EPSILON),
    ("CartPole-v1", {}, "uniform"),
    ("CartPole-v1", {"sutton_barto_reward": True}, "uniform"),
    ("Pendulum-v1", {}, TRUNCATED),
    ("Pendulum-v1", {"g": 3.0}, "uniform"),
    ("MountainCar-v0", {}, EPSILON),
    ("MountainCar-v0", {"goal_velocity": 0.04}, EPSILON),
    ("MountainCarContinuous-v0", {}, TRUNCATED),
    ("Acrobot-v1", {}, EPSILON),
]


def step_from(env, state, action):
    env.reset(seed=0)
    env.state = np.array(state)
    return env.step(action)[:3]


def assert_same_step(ours, theirs):
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-6, atol=1e-6)
    assert ours[1] == pytest.approx(theirs[1], rel=1e-6, abs=1e-7)
    assert ours[2] == theirs[2]


@pytest.mark.parametrize(("env_id", "kwargs", "behavior"), CASES)
def test_logged_steps_replay_in_gymnasium(make, env_id, kwargs, behavior):
    dataset = make({"id": env_id, **kwargs}, 8, behavior=behavior, record=["state"])
    rows, reference = dataset.to_numpy(), gymnasium.make(env_id, **kwargs)
    assert dataset.observation_space == reference.observation_space
    assert dataset.action_space == reference.action_space
    for i, (state, action) in enumerate(zip(rows["state"], rows["action"], strict=True)):
        logged = rows["next_obs"][i], rows["reward"][i], rows["terminated"][i]
        assert_same_step(logged, step_from(reference.unwrapped, state, action))
    limit = reference.spec.max_episode_steps
    np.testing.assert_array_equal(rows["truncated"], rows["step"] + 1 == limit)


@pytest.mark.parametrize("env_id", CORNERS)
def test_steps_match_at_walls_speed_limits_and_goals(env_id):
    low, high = np.array(CORNERS[env_id])
    ours, theirs = gymnasium.make(f"basicgym/{env_id}"), gymnasium.make(env_id).unwrapped
    ours.action_space.seed(0)
    states = low + (high - low) * np.random.default_rng(0).uniform(-0.2, 1.2, (800, len(low))).clip(
        0, 1
    )
    ends = 0
    for state in states.astype(np.float32).astype(float):
        action = ours.action_space.sample()
        ours.reset(options={"start_state": state})
        step = ours.step(action)
        assert_same_step(step, step_from(theirs, state, action))
        ends += step[2]
    assert ends > 10 or env_id == "Pendulum-v1"


@pytest.mark.parametrize("env_id", CORNERS)
def test_starts_are_spread_as_in_gymnasium(make, env_id):
    ours, env = make(env_id, 2000, max_steps=1).to_numpy()["obs"], gymnasium.make(env_id)
    theirs = np.array([env.reset(seed=seed)[0] for seed in range(2000)])
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-3


def test_pendulum_v0_moves_before_it_clips():
    angles = {}
    for version in (0, 1):
        env = gymnasium.make(f"basicgym/Pendulum-v{version}")
        env.reset(options={"start_state": [0.0, 8.0]})
        cosine, sine, speed = env.step(np.array([2.0], np.float32))[0]
        angles[version] = np.arctan2(sine, cosine)
        assert speed == 8
    assert angles == pytest.approx({0: (8 + 3 * 2 * 0.05) * 0.05, 1: 8 * 0.05}, rel=1e-6)


def test_the_minimal_car_follows_its_rules(make):
    rows = make("MountainCar-minimal-v0", 200, behavior=EPSILON, record=["state"]).to_numpy()
    position, speed = rows["state"].T
    speed = (speed + 0.001 * (rows["action"] - 1) - 0.0025 * np.cos(3 * position)).clip(-0.07, 0.07)
    position = (position + speed).clip(-1.2, 0.5)
    np.testing.assert_allclose(rows["next_obs"], np.stack([position, speed], 1), atol=1e-7)
    np.testing.assert_array_equal(rows["terminated"], position == 0.5)
    np.testing.assert_array_equal(rows["reward"], np.where(position == 0.5, 0, -1))
    assert ((position == -1.2) & (speed < 0)).any()
    starts = rows["state"][rows["step"] == 0]
    assert stats.kstest(starts[:, 0], stats.uniform(-0.6, 1).cdf).pvalue > 1e-3


def test_the_minimal_cars_start_is_in_the_observations_coordinates(make):
    env = {"id": "MountainCar-minimal-v0", "normalized": True, "start_state": [0.5, 0.75]}
    rows = make(env, 1, record=["state"]).to_numpy()
    np.testing.assert_allclose([rows["obs"][0], rows["state"][0]], [[0.5, 0.75], [-0.35, 0.035]])
    with pytest.raises(bg.ConfigError, match="must lie between"):
        make({**env, "start_state": [-0.5, 0]})


@pytest.mark.parametrize(
    ("env_id", "least"),
    [
        ("CartPole-v0", 200),
        ("CartPole-v1", 500),
        ("Pendulum-v0", -150),
        ("Pendulum-v1", -150),
        ("MountainCar-v0", -105),
        ("MountainCar-minimal-v0", -105),
        ("MountainCarContinuous-v0", 97),
        ("Acrobot-v1", -83),
    ],
)
def test_experts_match_simple_controllers(make, env_id, least):
    rows = make(env_id, 4000, behavior="greedy").to_numpy(["episode", "step", "reward"])
    assert len(last_rows(rows)) == 4000
    assert returns(rows).mean() >= least
