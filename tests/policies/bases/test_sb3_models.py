import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import basicgym_cli as bg
from support import assert_same_rows
from trained import assert_log_pscores, greedy, is_compiled, rows_of, sample, shaken

FILE = {"type": "sb3", "path": "model.zip"}
CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"


def trained(algorithm, env, policy="MlpPolicy", **options):
    if algorithm in (PPO, A2C):
        options |= {"n_steps": 8} | ({"batch_size": 8} if algorithm is PPO else {})
    else:
        options |= {"buffer_size": 50, "learning_starts": 4, "batch_size": 4}
    model = algorithm(policy, env, seed=0, device="cpu", **options).learn(8)
    shaken(model.policy)
    model.save("model.zip")
    return model


def log_probs(model, obs, action):
    obs, action = model.policy.obs_to_tensor(obs)[0], torch.tensor(action)
    with torch.no_grad():
        if not isinstance(model, SAC):
            return model.policy.evaluate_actions(obs, action)[1]
        mean, log_std, more = model.actor.get_action_dist_params(obs)
        found = model.actor.action_dist.proba_distribution(mean, log_std, **more)
        # Its Jacobian has a safety term, which is off by up to 1e-6 / (1 - action^2).
        found.epsilon = 0.0 if not more else found.epsilon
        return found.log_prob(action.double() / 2) - np.log(2)


@pytest.mark.parametrize(
    ("algorithm", "env", "options"),
    [
        (PPO, CARTPOLE, {}),
        (PPO, "FrozenLake-v1", {}),
        (PPO, PENDULUM, {"policy_kwargs": {"activation_fn": torch.nn.ELU, "net_arch": [9]}}),
        (PPO, PENDULUM, {"use_sde": True}),
        (A2C, CARTPOLE, {"policy_kwargs": {"net_arch": []}}),
        (A2C, PENDULUM, {}),
        (DQN, CARTPOLE, {}),
        (SAC, PENDULUM, {}),
        (SAC, PENDULUM, {"use_sde": True}),
        (TD3, PENDULUM, {}),
        (DDPG, PENDULUM, {}),
    ],
)
def test_actions_and_log_probabilities_equal_its_own(make, algorithm, env, options):
    model, rows = trained(algorithm, env, **options), rows_of(make, env, greedy(FILE))
    theirs = model.predict(rows["obs"], deterministic=True)[0]
    np.testing.assert_allclose(rows["action"], theirs, atol=1e-5)
    assert is_compiled(env, FILE) == ("use_sde" not in options)
    assert_same_rows(rows, rows_of(make, env, model))
    if algorithm in (DQN, TD3, DDPG):
        with pytest.raises(bg.ConfigError, match=r"no distribution|not a distribution"):
            make(env, behavior=sample(FILE))
    else:
        rows = rows_of(make, env, sample(FILE))
        assert_log_pscores(rows, log_probs(model, rows["obs"], rows["action"]))


@pytest.mark.parametrize("use_sde", [False, True])
def test_vecnormalize_is_applied_and_cannot_be_forgotten(make, use_sde):
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make(PENDULUM)]), clip_obs=3)
    model = trained(PPO, env, use_sde=use_sde)
    env.save("stats.pkl")
    base = {**FILE, "vecnormalize": "stats.pkl"}
    rows = rows_of(make, PENDULUM, sample(base))
    assert_log_pscores(rows, log_probs(model, env.normalize_obs(rows["obs"]), rows["action"]))
    assert_same_rows(rows, rows_of(make, PENDULUM, sample(model)))
    assert is_compiled(PENDULUM, base) != use_sde
    with pytest.raises(bg.ConfigError, match="trained under VecNormalize"):
        make(PENDULUM, behavior=greedy(FILE))
    raw = rows_of(make, PENDULUM, sample({**FILE, "vecnormalize": False}))
    assert_log_pscores(raw, log_probs(model, raw["obs"], raw["action"]))


class Camera(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(3)
    observation_space = gymnasium.spaces.Dict(
        image=gymnasium.spaces.Box(0, 255, (36, 40, 3), np.uint8),
        speed=gymnasium.spaces.Box(-1, 1, (2,)),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        image = self.np_random.integers(0, 256, (36, 40, 3), np.uint8)
        return (
            {"image": image, "speed": self.np_random.random(2, np.float32)},
            0.0,
            False,
            False,
            {},
        )


def test_a_convolutional_policy_runs_in_its_library(make):
    model = trained(PPO, Camera(), "MultiInputPolicy")
    rows = rows_of(make, {"class": Camera}, sample(FILE), 2)
    obs = {"image": rows["obs_image"], "speed": rows["obs_speed"]}
    assert_log_pscores(rows, log_probs(model, obs, rows["action"]))


class Switches(Camera):
    def __init__(self, action_space):
        self.action_space, self.observation_space = action_space, self.observation_space["speed"]

    def step(self, action):
        return self.np_random.random(2, np.float32), 0.0, False, False, {}


@pytest.mark.parametrize("use_own_layer", [False, True])
@pytest.mark.parametrize(
    "space", [gymnasium.spaces.MultiDiscrete([2, 3]), gymnasium.spaces.MultiBinary(3)]
)
def test_independent_choices_become_one_action(make, space, use_own_layer):
    options = {"activation_fn": torch.nn.Mish} if use_own_layer else {}
    model = trained(PPO, Switches(space), policy_kwargs=options)
    dataset = make({"class": lambda: Switches(space)}, 8, max_steps=5, behavior=sample(FILE))
    rows, labels = dataset.to_numpy(), np.float32(dataset.manifest["spaces"]["action_labels"])
    assert_log_pscores(rows, log_probs(model, rows["obs"], labels[rows["action"]]))


def test_a_misfit_is_refused_with_both_shapes(make):
    trained(PPO, PENDULUM)
    with pytest.raises(bg.ConfigError, match=r"\(3,\) and continuous.*1.*\(4,\) and discrete.*2"):
        make(CARTPOLE, behavior=greedy(FILE))
    trained(PPO, gymnasium.wrappers.RescaleAction(gymnasium.make(PENDULUM), -1, 1))
    with pytest.raises(bg.ConfigError, match=r"from \[-1.\] to \[1.\].*from \[-2.\] to \[2.\]"):
        make(PENDULUM, behavior=greedy(FILE))


def test_other_files_are_refused(make):
    trained(A2C, CARTPOLE)
    assert (
        "model.zip"
        in make(CARTPOLE, 1, behavior=greedy({**FILE, "path": "model"})).manifest["sources"]
    )
    Path("other.pkl").write_bytes(pickle.dumps([]))
    with pytest.raises(bg.ConfigError, match="not a model written by"):
        make(CARTPOLE, behavior=greedy({**FILE, "path": "other.pkl"}))
    with pytest.raises(bg.ConfigError, match="it holds a list"):
        make(CARTPOLE, behavior=greedy({**FILE, "vecnormalize": "other.pkl"}))
