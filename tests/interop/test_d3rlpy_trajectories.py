"""What d3rlpy sees at the end of an episode that timed out."""

import d3rlpy
import gymnasium
import numpy as np
import pytest
from d3rlpy import preprocessing

from support import last_rows


class Thermostat(gymnasium.Env):
    """Neither an action nor a reward is ever near zero."""

    observation_space = gymnasium.spaces.Box(0, 99, (2,))
    action_space = gymnasium.spaces.Box(18, 24, (2,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(9, 30, 2).astype(np.float32), {}

    def step(self, action):
        return action.copy(), float(action[0]), False, False, {}


@pytest.mark.parametrize("env", ["MountainCarContinuous-v0", "BasicEnv", "CartPole-v1"])
def test_a_decision_transformer_trains(make, env):
    dataset, algos = make(env, 20, max_steps=50), d3rlpy.algos
    is_discrete = dataset.actions.discrete
    kind = (
        algos.DiscreteDecisionTransformerConfig if is_discrete else algos.DecisionTransformerConfig
    )
    algo = kind(batch_size=4, context_size=5, num_layers=1).create(device="cpu:0")
    silent = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    algo.fit(dataset.to_d3rlpy(), n_steps=20, n_steps_per_epoch=20, **silent)
    assert algo.grad_step == 20


def test_scalers_fitted_on_trajectories_get_the_datas_own_statistics(make):
    dataset = make({"class": Thermostat}, 10, max_steps=5)
    rows, buffer = dataset.to_numpy(), dataset.to_d3rlpy()
    action, least = preprocessing.MinMaxActionScaler(), preprocessing.MinMaxRewardScaler()
    reward, obs = preprocessing.StandardRewardScaler(), preprocessing.StandardObservationScaler()
    for scaler in (action, least, reward, obs):
        scaler.fit_with_trajectory_slicer(buffer.episodes, buffer.trajectory_slicer)
    np.testing.assert_array_equal(action.minimum, rows["action"].min(axis=0))
    assert least.minimum == pytest.approx(rows["reward"].min())
    assert (reward.mean, reward.std) == pytest.approx((rows["reward"].mean(), rows["reward"].std()))
    seen = np.vstack([rows["obs"], rows["next_obs"][last_rows(rows)]])
    np.testing.assert_allclose([obs.mean, obs.std], [seen.mean(0), seen.std(0)], 1e-5)


def test_every_next_action_was_logged(make):
    dataset = make({"class": Thermostat}, 10, max_steps=2)
    batch = dataset.to_d3rlpy().sample_transition_batch(200)
    assert np.isin(batch.next_actions, dataset.to_numpy()["action"]).all()
