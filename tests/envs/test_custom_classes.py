import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import basicgym_cli as bg
from support import EPSILON, TRUNCATED, assert_same_rows, ref, run, user_env, write_config


def world(transition=None, reward=None, **params):
    return {
        "id": "BasicEnv",
        "StateTransitionFunction": transition,
        "RewardFunction": reward,
        **params,
    }


@pytest.mark.parametrize("name", ["Drift", "BatchDrift", "Vandal"])
def test_a_transition_class_decides_the_next_state(make, name):
    rows = make(world(ref(f"worlds:{name}"))).to_numpy()
    assert np.abs(rows["action"]).max() <= 1
    np.testing.assert_allclose(rows["next_obs"], 0.5 * rows["obs"] + rows["action"][:, :1], 0, 1e-6)


def test_scope_rl_classes_run_unchanged_with_fresh_noise(make):
    env = world(ref("scope_worlds:Shaky"), ref("scope_worlds:Dot"), reward_std=0.5, random_state=7)
    rows = make(env, 300, record=["state", "expected_reward"]).to_numpy()
    mix, slope = (np.random.RandomState(7).normal(size=size) for size in [(5, 3), 5])
    noise = (rows["next_obs"] - rows["action"] @ mix.T).ravel()
    assert stats.kstest(noise, "norm").pvalue > 1e-3
    assert len(np.unique(noise.round(5))) > 0.95 * len(noise)
    np.testing.assert_allclose(rows["expected_reward"], rows["state"] @ slope)
    assert np.std(rows["reward"] - rows["expected_reward"]) == pytest.approx(0.5, rel=0.05)


def test_an_overridden_sample_reward_shapes_the_rewards_and_the_truth(make):
    env = world(reward=ref("scope_worlds:Skewed"), step_per_episode=1)
    dataset = make(env, 2000, record=["expected_reward"], truth={"episodes": 4000})
    rows, truth = dataset.to_numpy(), dataset.manifest["true_values"]["behavior"]
    assert stats.kstest(rows["reward"] - rows["expected_reward"], "expon").pvalue > 1e-3
    assert truth["value"] == pytest.approx(1, abs=4 * truth["stderr"])


@pytest.mark.parametrize("name", ["OwnNoise", "GlobalNoise", "BatchNoise", "HelperNoise"])
def test_noisy_classes_give_the_same_rows_for_any_workers_and_files(make, name):
    env = world(ref(f"worlds:{name}"), step_per_episode=2)
    one = make(env, 3000).to_numpy()
    several = make(env, 3000, workers=3, output={"rows_per_file": 500})
    assert len(several.manifest["files"]) >= 3
    assert_same_rows(one, several.to_numpy())
    assert len(np.unique(one["next_obs"], axis=0)) == len(one["step"])
    assert not np.isin(make(env, seed=1).to_numpy()["next_obs"], one["next_obs"]).all(axis=1).any()


def test_the_callers_global_generator_is_left_alone(make):
    np.random.seed(5)
    make(world(ref("worlds:GlobalNoise")))
    assert np.random.rand() == np.random.RandomState(5).rand()


def test_python_callers_may_pass_an_instance(make):
    class Still(bg.BaseStateTransitionFunction):
        def step(self, state, action):
            return state

    rows = make(world(Still(5, 3))).to_numpy()
    np.testing.assert_array_equal(rows["next_obs"], rows["obs"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "KeyError: 'no such gear'"),
        ("exit", "SystemExit"),
        ("nan", "NaN"),
        ("shape", r"shape \(4,\), not shape \(5,\)"),
        ("none", "None, not numbers"),
    ],
)
def test_a_fault_names_the_class_episode_and_step(make, tmp_path, fault, cause):
    with pytest.raises(bg.UserCodeError, match=f"Clock.step .*{cause}.*episode 0, step 2"):
        make(world({"class": ref("worlds:Clock"), "args": {"fault": fault}}))
    assert not list(tmp_path.iterdir())


def test_the_command_shows_only_the_users_frames(tmp_path):
    env = world({"class": ref("worlds:Clock"), "args": {"fault": "raise"}})
    config = write_config(tmp_path / "c.yaml", episodes=5000, env=env)
    message = run("generate", config, "--workers", 2, code=1).stderr
    assert 'raise KeyError("no such gear")' in message
    assert "basicgym_cli/" not in message


def test_a_binary_mean_outside_the_unit_interval_names_the_class(make):
    reward = {"class": ref("worlds:Level"), "args": {"level": 1.5}}
    with pytest.raises(bg.UserCodeError, match=r"Level.mean_reward_function returned 1.5"):
        make(world(reward=reward, reward_type="binary"))


def test_the_expert_for_a_custom_reward(make):
    reward = ref("worlds:FirstComponent")
    with pytest.raises(bg.ConfigError, match="no expert for a custom reward"):
        make(world(reward=reward), behavior=TRUNCATED)
    context = [[0.1], [0.7], [0.3]]
    env = world(
        None, reward, action_type="discrete", n_actions=3, action_dim=1, action_context=context
    )
    assert set(make(env, behavior={**EPSILON, "epsilon": 0}).to_numpy()["action"]) == {1}


def test_without_scope_rl_the_error_offers_both_ways_out(tmp_path):
    config = write_config(tmp_path / "c.yaml", episodes=1, env=world(ref("scope_worlds:Shaky")))
    hide = "import sys; sys.modules['basicgym'] = None; import basicgym_cli.__main__"
    result = subprocess.run(
        [sys.executable, "-c", hide, "generate", config], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert "basicgym-cli[scope-rl]" in result.stderr
    assert "BaseStateTransitionFunction" in result.stderr


@pytest.mark.parametrize(
    "env", [world(reward=ref("worlds:UnseededWorld")), user_env("UnseededWorld")]
)
def test_a_world_drawn_without_a_seed_is_one_world(make, env):
    runs = [make(env, 200, n, seed=n, output={"rows_per_file": 50}) for n in (1, 2)]
    assert len({reward for dataset in runs for reward in dataset.to_numpy()["reward"]}) == 1
    assert np.random.default_rng().random() != np.random.default_rng().random()


def test_an_instance_that_contradicts_the_env_is_refused(make):
    class Flat(bg.BaseRewardFunction):
        def mean_reward_function(self, state, action):
            return 0.0

    with pytest.raises(bg.ConfigError, match=r"reward_std is 0.5, but this object's is 0"):
        make(world(reward=Flat(5, 3), reward_std=0.5))
    assert make(world(reward=Flat(5, 3, reward_std=2))).to_numpy()["reward"].std() > 1.5


def test_a_network_built_at_import_is_the_same_in_every_process(tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\nNET = torch.nn.Linear(5, 3)\ndef act(obs): return NET(torch.tensor(obs))"
    )
    behavior = {"type": "greedy", "base": {"type": "python", "class": "net.py:act"}}
    config = write_config(tmp_path / "c.yaml", episodes=2, env="BasicEnv", behavior=behavior)
    run("generate", config, "-o", "out")
    run("verify", "out", "--replay", "--config", config)
