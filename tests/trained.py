"""Helpers for the tests of trained models."""

from pathlib import Path

import numpy as np

from basicgym_cli.config.model import Config
from basicgym_cli.planning.setup import Builder, Job


def greedy(base):
    return {"type": "greedy", "base": base}


def sample(base, **keys):
    return {"type": "sample", "base": base, **keys}


def is_compiled(env, base):
    config = Config.parse({"env": env, "episodes": 1, "behavior": greedy(base)})
    return Builder(Path.cwd()).setup(Job(config)).behavior.mode.batch_invariant


def rows_of(make, env, behavior, episodes=8, **config):
    return make(env, episodes, behavior=behavior, max_steps=12, **config).to_numpy()


def assert_log_pscores(rows, expected):
    np.testing.assert_allclose(np.log(rows["pscore"]), np.ravel(expected), rtol=2e-4, atol=2e-4)


def shaken(module, size=0.1):
    """Moves every weight and running statistic off its initial value, as training would."""
    import torch

    generator = torch.Generator().manual_seed(0)
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor += size * (torch.rand(tensor.shape, generator=generator) - 0.5)
    return module
