import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import basicgym_cli as bg
from basicgym_cli.envs.registry import BUILT_IN

IDS = ["BasicEnv-continuous-v0", "BasicEnv-discrete-v0", *(f"basicgym/{name}" for name in BUILT_IN)]
pytestmark = pytest.mark.filterwarnings("ignore:.*WARN")


@pytest.mark.parametrize("env_id", IDS)
def test_registered_envs_pass_the_checker(env_id):
    env = gymnasium.make(env_id).unwrapped
    check_env(env)
    assert env.reset(seed=1)[0] in env.observation_space


def test_noisy_basic_env_passes_the_checker():
    env = bg.BasicEnv(state_dim=10, obs_std=3, reward_std=1, reward_type="binary")
    check_env(env, skip_render_check=True)
    assert (env.state_dim, env.random_state) == (10, 12345)


@pytest.mark.parametrize(
    ("env_id", "params"),
    [
        *((name, {}) for name in BUILT_IN),
        ("BasicEnv", {"obs_std": 0.3, "reward_std": 0.3, "step_per_episode": 150}),
        ("BasicEnv-discrete-v0", {"obs_std": 0.3, "reward_type": "binary", "state_dim": 30}),
    ],
)
def test_stepping_the_logged_actions_gives_the_logged_rows(make, env_id, params):
    rows = make({"id": env_id, **params}, 3, seed=4).to_numpy()
    env = gymnasium.make(f"basicgym/{env_id}", **params)
    for i, action in enumerate(rows["action"]):
        if rows["step"][i] == 0:
            np.testing.assert_array_equal(env.reset(seed=None if i else 4)[0], rows["obs"][i])
        obs, *rest, _ = env.step(action)
        np.testing.assert_array_equal(obs, rows["next_obs"][i])
        assert rest == [rows[name][i] for name in ("reward", "terminated", "truncated")]


def test_racetrack_starts_anywhere_lists_its_actions_and_draws():
    env = gymnasium.make("basicgym/Racetrack-v0", slip=0, render_mode="rgb_array")
    y, x, *_ = env.reset(seed=0)[0]
    assert env.reset(options={"start_state": [y, x, 1, 0]})[0].tolist() == [y, x, 1, 0]
    before = env.render()
    assert env.step(4)[0].tolist() == [y + 1, x, 1, 0]
    assert (before.dtype, before.shape[2]) == (np.uint8, 3)
    assert (before != env.render()).any()
    assert env.unwrapped.get_actions() == list(range(9))
    with pytest.raises(bg.UsageError, match="not a state"):
        env.reset(options={"start_state": [-1, 0, 0, 0]})


@pytest.mark.parametrize(
    ("action_type", "action"),
    [
        ("discrete", 10),
        ("discrete", -1),
        ("discrete", 0.5),
        ("continuous", [0, 0]),
        ("continuous", [0, 0, np.nan]),
    ],
)
def test_an_invalid_action_is_refused(action_type, action):
    env = bg.BasicEnv(action_type=action_type)
    env.reset()
    with pytest.raises(bg.UsageError, match="not an action"):
        env.step(action)
