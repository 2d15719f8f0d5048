"""Batches against those of d3rlpy's own buffer, and trained models in their envs."""

import dataclasses

import d3rlpy
import numpy as np
import pytest
from d3rlpy import dataset as theirs

from support import USER_CODE, user_env

pytestmark = pytest.mark.filterwarnings("ignore:d3rlpy gets")
GAUSSIAN = {"type": "gaussian", "sigma": 3, "base": "expert"}


def mdp_dataset(dataset, **options):
    """From the episodes, with the extra row that d3rlpy needs after a timeout."""
    parts = []
    for e in dataset:
        cut, action = int(not e.terminated[-1]), dataset.executed(e.action).reshape(len(e), -1)
        end = np.arange(len(e) + cut) == len(e) + cut - 1
        obs = np.vstack([e.obs, e.next_obs[-1:][:cut]])
        reward = np.float32(np.append(e.reward, [0] * cut))
        parts.append(
            (obs, np.vstack([action, action[-1:][:cut]]), reward, end * (1 - cut), end * cut)
        )
    return theirs.MDPDataset(*map(np.concatenate, zip(*parts, strict=True)), **options)


def drawn(sample):
    np.random.seed(3)
    fields = [dict(vars(sample())) for _ in range(3)]
    for batch in fields:
        batch["transitions"] = list(map(dataclasses.asdict, batch.get("transitions", ())))
    return fields


@pytest.mark.parametrize(
    "picker",
    [None, theirs.MultiStepTransitionPicker(3, 0.9), theirs.FrameStackTransitionPicker(2)],
)
@pytest.mark.parametrize(
    ("env", "behavior"), [("CartPole-v1", "uniform"), ("Pendulum-v1", GAUSSIAN)]
)
def test_the_same_seed_gives_the_batches_of_an_mdp_dataset(make, env, behavior, picker):
    whole = make(env, 60, behavior=behavior, max_steps=20, output={"rows_per_file": 200})
    dataset = whole.split(0.8)[0]
    ours, plain = dataset.to_d3rlpy(picker), mdp_dataset(dataset, transition_picker=picker)
    np.testing.assert_equal(
        drawn(lambda: ours.sample_transition_batch(256)),
        drawn(lambda: plain.sample_transition_batch(256)),
    )


def test_a_slicer_is_used(make):
    dataset, slicer = make("CartPole-v1", 20), theirs.FrameStackTrajectorySlicer(2)
    ours = dataset.to_d3rlpy(trajectory_slicer=slicer)
    plain = mdp_dataset(dataset, trajectory_slicer=slicer)
    np.testing.assert_equal(
        drawn(lambda: ours.sample_trajectory_batch(8, 5)),
        drawn(lambda: plain.sample_trajectory_batch(8, 5)),
    )


def test_images_and_parts_are_gathered_as_d3rlpy_picks_them(make):
    buffer = make(user_env("Sampler"), 30, max_steps=3).to_d3rlpy()
    np.testing.assert_equal(
        drawn(lambda: buffer.sample_transition_batch(64)),
        drawn(lambda: theirs.ReplayBuffer.sample_transition_batch(buffer, 64)),
    )


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        ("grid", "discrete"),
        ("index", "offset"),
        ("image", "multi"),
        ("grid", "matrix"),
        ("parts", "dict"),
    ],
)
def test_a_model_trained_on_the_buffer_plays_the_env(make, monkeypatch, observations, actions):
    monkeypatch.syspath_prepend(USER_CODE)
    from envs import Board

    env = user_env("Board", observations=observations, actions=actions)
    dataset = make(env, 400)
    with pytest.warns(UserWarning, match="to_d3rlpy_env"):
        buffer = dataset[dataset.returns() == 5].to_d3rlpy()
    d3rlpy.seed(0)
    config = d3rlpy.algos.DiscreteBCConfig if dataset.actions.discrete else d3rlpy.algos.BCConfig
    model = config(batch_size=16).create(device="cpu:0")
    silent = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    model.fit(buffer, n_steps=60, n_steps_per_epoch=60, **silent)
    for played in (
        dataset.to_d3rlpy_env(config={"env": env}),
        dataset.to_d3rlpy_env(Board(observations, actions)),
    ):
        assert played.reset(seed=0)[0] in played.observation_space
        assert d3rlpy.metrics.EnvironmentEvaluator(played, 5)(model, buffer) == 5


@pytest.mark.filterwarnings("error:d3rlpy gets")
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "BasicEnv-discrete-v0"])
def test_plain_spaces_need_no_warning(make, env):
    assert make(env, 2).to_d3rlpy().size() == 2
