import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, default_collate, random_split

from support import assert_same_rows, user_env


def joined(loader):
    batches = list(loader)
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_workers": 2},
        {"num_workers": 1, "multiprocessing_context": "spawn"},
        {"collate_fn": lambda rows: default_collate([dict(row) for row in rows])},
        {"collate_fn": lambda rows: default_collate(sorted(rows, key=lambda row: row["step"]))},
    ],
)
def test_a_shuffled_epoch_holds_every_row_once(make, options):
    dataset = make(user_env("Sampler"), 100)
    loader = DataLoader(dataset.to_torch(), batch_size=256, shuffle=True, **options)
    found = joined(loader)
    order = np.lexsort([found["step"], found["episode"]])
    assert (np.diff(order) < 0).any()
    assert_same_rows({name: values[order] for name, values in found.items()}, dataset.to_numpy())


def test_torch_can_split_join_and_index_it(make):
    dataset = make("CartPole-v1", 10)
    data, rows = dataset.to_torch(), dataset.to_numpy()
    part, _ = random_split(data, [0.5, 0.5])
    np.testing.assert_array_equal(joined(DataLoader(part, 32))["obs"], rows["obs"][part.indices])
    twice = joined(DataLoader(ConcatDataset([data, data]), 32))
    np.testing.assert_array_equal(twice["action"], np.tile(rows["action"], 2))
    assert data[-1]["terminated"]
    assert data[2:5]["obs"].shape == (3, 4)
    assert torch.nn.functional.cross_entropy(torch.zeros(9, 2), data[:9]["action"]) > 0
    assert list(dataset.to_torch(["obs", "action"])[0]) == ["obs", "action"]
    with pytest.raises(IndexError):
        data[len(data)]


def test_info_of_any_type_comes_along(make):
    dataset = make(user_env("Walk"), 300, record=["info"])
    batch = next(iter(DataLoader(dataset.to_torch(), batch_size=10**6)))
    for name, values in dataset.to_numpy().items():
        np.testing.assert_equal(
            list(batch[name]) if values.dtype == object else batch[name].numpy(),
            list(values) if values.dtype == object else values,
        )


def test_a_corl_buffer_loads_the_executed_actions(make):
    behavior = {"type": "gaussian", "sigma": 3, "base": "expert"}
    dataset = make("Pendulum-v1", 4, behavior=behavior, max_steps=30)
    data, rows = dataset.to_d4rl(), dataset.to_numpy()
    assert np.abs(rows["action"]).max() > 2
    # CORL's scripts fill a buffer in this way, and find episodes by their flags.
    count, expected = data["observations"].shape[0], rows | {"action": rows["action"].clip(-2, 2)}
    for key, name, width in [
        ("observations", "obs", 3),
        ("next_observations", "next_obs", 3),
        ("actions", "action", 1),
        ("rewards", "reward", 1),
        ("terminals", "terminated", 1),
    ]:
        buffer, values = torch.zeros((1000, width)), data[key]
        values = values[..., None] if key in ("rewards", "terminals") else values
        buffer[:count] = torch.tensor(values, dtype=torch.float32)
        np.testing.assert_array_equal(buffer[:count], np.float32(expected[name]).reshape(count, -1))
    assert list(np.flatnonzero(data["timeouts"])) == [29, 59, 89, 119]


def test_d4rl_ends_and_nested_observations(make):
    both = make("BasicEnv", 3, max_steps=10).to_d4rl()
    assert (both["terminals"].sum(), both["timeouts"].sum()) == (3, 0)
    nested = make(user_env("Sampler"), 3)
    np.testing.assert_array_equal(
        nested.to_d4rl()["next_observations"]["pair"][1], nested.to_numpy()["next_obs_pair_1"]
    )
