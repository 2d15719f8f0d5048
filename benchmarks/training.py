"""Feeding a learner. As in calls.py, each function prepares, and returns the part to time."""

import numpy as np

import basicgym_cli as bg

BATCH = 256


def _buffer(path, side):
    import d3rlpy

    dataset = bg.load(path)
    if side == "ours":
        return dataset.to_d3rlpy()
    rows = dataset.to_d4rl()
    keys = ("observations", "actions", "rewards", "terminals", "timeouts")
    return d3rlpy.dataset.MDPDataset(*(rows[key].astype(np.float32) for key in keys))


def sample(path, side, batches=1000):
    buffer = _buffer(path, side)
    return lambda: sum(len(buffer.sample_transition_batch(BATCH)) for _ in range(batches))


def clone(path, side, steps=1000):
    import d3rlpy

    buffer, model = _buffer(path, side), d3rlpy.algos.BCConfig(batch_size=BATCH).create("cpu:0")

    def work(steps=steps):
        silent = d3rlpy.logging.NoopAdapterFactory()
        model.fit(buffer, steps, steps, logger_adapter=silent, show_progress=False)
        return steps

    work(5)  # builds the model
    return work


def epoch(path, side):
    import torch
    from torch.utils.data import DataLoader, TensorDataset

    dataset = bg.load(path)
    if side == "ours":
        data = dataset.to_torch()
    else:
        data = TensorDataset(*map(torch.from_numpy, dataset.to_numpy().values()))

    def work():
        for _ in DataLoader(data, batch_size=BATCH, shuffle=True):
            pass
        return len(data)

    return work
