import os
import pickle

import d3rlpy
import gymnasium
import numpy as np
import pytest
from scipy import special

import basicgym_cli as bg
from support import CONFIGS, TRUNCATED, assert_same_rows, user_env

algos = d3rlpy.algos


def train(config, buffer):
    algo = config.create(device="cpu:0")
    silent = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    ((_, metrics),) = algo.fit(buffer, n_steps=5, n_steps_per_epoch=5, **silent)
    assert np.isfinite(list(metrics.values())).all()
    return algo


def transitions(buffer):
    pairs = (buffer.buffer[i] for i in range(buffer.transition_count))
    return [buffer.transition_picker(*pair) for pair in pairs]


@pytest.mark.parametrize("cut", [{}, {"max_steps": 4}, {"max_steps": 10}])
@pytest.mark.parametrize(
    ("preset", "config"), [("continuous", algos.CQLConfig), ("discrete", algos.DiscreteCQLConfig)]
)
def test_cql_trains_on_every_transition(preset, config, cut):
    dataset = bg.generate(CONFIGS / f"{preset}.yaml", "data", set={"episodes": 100, **cut})
    buffer = dataset.to_d3rlpy()
    assert buffer.transition_count == dataset.manifest["rows"]
    algo = train(config(batch_size=16), buffer)
    assert algo.action_size == dataset.actions.size


def test_each_transition_equals_its_row(make):
    dataset = make("CartPole-v1", 60, max_steps=20, output={"rows_per_file": 200})
    rows, found = dataset.to_numpy(), transitions(dataset.to_d3rlpy())
    assert 0 < rows["terminated"].sum() < 60
    for name, attribute in [
        ("obs", "observation"),
        ("action", "action"),
        ("reward", "reward"),
        ("terminated", "terminal"),
    ]:
        np.testing.assert_array_equal(
            np.squeeze([getattr(t, attribute) for t in found]), rows[name]
        )
    going = ~rows["terminated"]  # d3rlpy zeroes what follows a terminal step
    np.testing.assert_array_equal(
        np.array([t.next_observation for t in found])[going], rows["next_obs"][going]
    )


def test_action_type_and_count_are_not_guessed(make):
    whole_numbers = make("BasicEnv", behavior="greedy").to_d3rlpy().dataset_info
    assert whole_numbers.action_space == d3rlpy.ActionSpace.CONTINUOUS
    unused = make("Graph-v0", behavior={"type": "categorical", "probs": [1, 0]}).to_d3rlpy()
    assert unused.dataset_info.action_size == 2
    assert unused.episodes[0].observations.argmax(axis=1).tolist() == [0, 1, 3, 5]


def test_it_gets_the_executed_action(make):
    dataset = make("BasicEnv", behavior={**TRUNCATED, "type": "gaussian"})
    found = [t.action for t in transitions(dataset.to_d3rlpy())]
    np.testing.assert_array_equal(found, dataset.to_numpy()["action"].clip(-1, 1))


@pytest.mark.parametrize(
    ("env", "config"),
    [
        (user_env("Sampler", observations="image"), algos.DiscreteCQLConfig),
        ({"id": "moog", "game": "pong"}, algos.BCConfig),
    ],
)
def test_an_image_dataset_trains_and_its_model_acts(make, env, config):
    dataset = make(env, 3, max_steps=8)
    buffer, image = dataset.to_d3rlpy(), dataset.to_numpy()[dataset.obs_fields[0].name][0]
    np.testing.assert_array_equal(buffer.episodes[0].observations[0], image.transpose(2, 0, 1))
    scaler = d3rlpy.preprocessing.PixelObservationScaler()
    train(config(batch_size=4, observation_scaler=scaler), buffer).save("model.d3")
    greedy = {"type": "greedy", "base": {"type": "d3rlpy", "path": "model.d3"}}
    assert make(env, 2, max_steps=2, behavior=greedy).manifest["episodes"] == 2


@pytest.mark.parametrize(
    "config",
    [
        algos.DQNConfig,
        algos.DiscreteBCConfig,
        algos.DiscreteBCQConfig,
        algos.DiscreteSACConfig,
        algos.SACConfig,
        algos.TD3Config,
    ],
)
def test_a_saved_model_acts_as_in_d3rlpy(make, config):
    discrete = config not in (algos.SACConfig, algos.TD3Config)
    env = "BasicEnv-discrete-v0" if discrete else "Pendulum-v1"
    scalers = {"observation_scaler": d3rlpy.preprocessing.StandardObservationScaler()}
    scalers |= {} if discrete else {"action_scaler": d3rlpy.preprocessing.MinMaxActionScaler()}
    algo = train(config(batch_size=16, **scalers), make(env).to_d3rlpy())
    algo.save("model.d3")
    rows = make(
        env, 5, behavior={"type": "greedy", "base": {"type": "d3rlpy", "path": "model.d3"}}
    ).to_numpy()
    np.testing.assert_allclose(rows["action"], algo.predict(rows["obs"]), atol=1e-5)


def test_softmax_over_q_values_is_the_same_for_any_workers(make):
    algo = algos.DQNConfig().create()
    algo.build_with_env(gymnasium.make("BasicEnv-discrete-v0"))
    algo.save("model.d3")
    behavior = {"type": "softmax", "tau": 0.1, "base": {"type": "d3rlpy", "path": "model.d3"}}
    rows = make("BasicEnv-discrete-v0", 2500, behavior=behavior).to_numpy()
    obs, action = rows["obs"][:100], rows["action"][:100]
    q = np.array([algo.predict_value(obs, np.full(100, a)) for a in range(10)])
    np.testing.assert_allclose(
        rows["pscore"][:100], special.softmax(q / 0.1, 0)[action, range(100)], 1e-4
    )
    several = make("BasicEnv-discrete-v0", 2500, 2, behavior=behavior, output={"rows_per_file": 1})
    assert_same_rows(rows, several.to_numpy())
    with pytest.raises(bg.ConfigError, match=r"model.d3 is for observations of shape \[\(5,\)\]"):
        make("CartPole-v1", behavior=behavior)


def test_a_model_file_cannot_run_code(make, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for payload in (MakesAFolder(), {"torch": pickle.dumps(MakesAFolder(), 2), "config": "{}"}):
        (tmp_path / "model.d3").write_bytes(pickle.dumps(payload))
        with pytest.raises(bg.ConfigError, match="not a model"):
            make(
                "CartPole-v1",
                behavior={"type": "greedy", "base": {"type": "d3rlpy", "path": "model.d3"}},
            )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("config", [algos.BCQConfig, algos.BEARConfig])
def test_a_model_that_samples_gets_no_density(make, config):
    algo = config().create()
    algo.build_with_env(bg.BasicEnv())
    algo.save("model.d3")
    base = {"type": "d3rlpy", "path": "model.d3"}
    with pytest.raises(bg.ConfigError, match="draws its action at random"):
        make("BasicEnv", behavior={**TRUNCATED, "base": base})
    assert make("BasicEnv", 2, behavior={"type": "greedy", "base": base}).manifest["rows"] == 20
