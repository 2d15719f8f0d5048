"""How the models beside this file were made, with d3rlpy 2.8.1. Running it breaks their digests."""

import tempfile
from pathlib import Path

import d3rlpy
from d3rlpy import algos, models, preprocessing

import basicgym_cli as bg


def train(name, env, config):
    with tempfile.TemporaryDirectory() as folder:
        buffer = bg.generate({"env": env, "episodes": 30}, f"{folder}/logs").to_d3rlpy()
        algo, silent = config.create(), d3rlpy.logging.NoopAdapterFactory()
        algo.fit(buffer, 200, 200, logger_adapter=silent, show_progress=False)
    algo.save(str(Path(__file__).with_name(f"{name}.d3")))


if __name__ == "__main__":
    d3rlpy.seed(0)
    encoder = models.VectorEncoderFactory
    train("relu", "CartPole-v1", algos.DQNConfig(encoder_factory=encoder([32, 32])))
    norms = encoder(
        [9, 7], "gelu", use_batch_norm=True, use_layer_norm=True, last_activation="swish"
    )
    train("norms", "Acrobot-v1", algos.DQNConfig(encoder_factory=norms, n_critics=2))
    sac = algos.SACConfig(
        actor_encoder_factory=encoder([24, 24], "tanh"),
        critic_encoder_factory=encoder([8]),
        observation_scaler=preprocessing.StandardObservationScaler(),
        action_scaler=preprocessing.MinMaxActionScaler(),
    )
    train("squashed", "Pendulum-v1", sac)
