"""What must hold for every env and adapter."""

import numpy as np
import pytest

from basicgym_cli.envs.registry import BUILT_IN
from basicgym_cli.policies.params import POLICIES
from support import LINEAR, USER_CODE, assert_same_rows, last_rows, newest, ref, user_env

FOREIGN = {
    "table": "FrozenLake-v1",
    "backend": {"id": "CartPole-v1", "backend": "gymnasium"},
    "tuple": "Blackjack-v1",
    "registered by a file": f"{USER_CODE / 'envs.py'}:Walk-v0",
    "custom class": {"id": "BasicEnv", "StateTransitionFunction": ref("worlds:OwnNoise")},
    "numpy's generator": user_env("Walk", noise="numpy"),
    "python's generator": user_env("Walk", noise="python"),
    "a private generator": user_env("Walk", noise="private"),
    "nested": user_env("Sampler", actions="dict"),
    "old gym": user_env("four_values"),
    "dm_env": user_env("deepmind"),
    "simple": user_env("Words"),
    "MultiDiscrete": user_env("Sampler", actions="multi"),
    "MultiBinary": user_env("Sampler", actions="binary"),
    "integer Box": user_env("Sampler", actions="integers"),
    "Dict of integers": user_env("Sampler", actions="parts"),
    "groups": {"id": "Graph-v0", "horizon": 20, "groups": 5},
    "own table": {"id": "table", "path": "mdp.npz"},
    "masked table": {"id": newest("Taxi"), "action_mask": True},
    "masked": {"class": ref("tasks:Lights"), "action_mask": True},
    "wrapped": {
        "id": "Sepsis-v0",
        "wrappers": {"class": "FrameStackObservation", "args": {"stack_size": 2}},
    },
    "arrays": {"class": ref("tasks:Drift")},
    "RTBGym": "rtbgym:RTBEnv-discrete-v0",
    "RECGym": "recgym:RECEnv-v0",
    "MOOG": {"id": "moog", "game": "pong"},
}
ENVS = {name: name for name in BUILT_IN} | FOREIGN
BATCHED = {"arrays": 9000}  # more than one batch, which no file splits
# Time limits that cut some episodes. Elsewhere 3 does.
LIMITS = {"tuple": 1, "Graph-v0": 2, "masked": 2, "MOOG": 12}
SLOW = {"MOOG": 4, "RTBGym": 8}


@pytest.fixture(autouse=True)
def _own_table(_in_an_empty_folder):
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(9), (9, 3)), rng.random((9, 3))
    np.savez("mdp.npz", transitions=transitions, rewards=rewards, start=np.eye(9)[0], terminal=8)


@pytest.mark.parametrize("name", ENVS)
def test_episodes_are_whole_and_the_same_for_any_workers(make, name):
    episodes, limit = (SLOW | BATCHED).get(name, 130), LIMITS.get(name, 3)
    dataset = make(ENVS[name], episodes, max_steps=limit)
    rows = dataset.to_numpy()
    last = last_rows(rows)
    lengths = np.diff(last, prepend=-1)
    np.testing.assert_array_equal(rows["episode"], np.arange(episodes).repeat(lengths))
    np.testing.assert_array_equal(rows["step"], np.concatenate([np.arange(n) for n in lengths]))
    np.testing.assert_array_equal(np.flatnonzero(rows["terminated"] | rows["truncated"]), last)
    assert lengths.max() == limit
    assert not rows["terminated"][last[lengths == limit]].all(), "the limit cuts no episode"
    assert rows["truncated"][last[lengths == limit]].all()
    assert dataset.manifest["rows"] == len(rows["step"])

    inner = np.delete(np.arange(len(rows["step"])), last)
    for field in dataset.obs_fields:
        obs, following = rows[field.name], rows[f"next_{field.name}"]
        np.testing.assert_array_equal(following[inner], obs[inner + 1])
    # One step more shows what followed each cut: that is the true last observation.
    longer = make(ENVS[name], episodes, max_steps=limit + 1).to_numpy()
    shared = {key: values[longer["step"] < limit] for key, values in longer.items()}
    if name not in ("custom class", "arrays"):  # their noise follows the batch
        assert_same_rows(rows, shared, rows.keys() - {"truncated"})

    several = make(ENVS[name], episodes, 3, max_steps=limit, output={"rows_per_file": 10})
    assert len(several.manifest["files"]) > 1
    assert_same_rows(rows, several.to_numpy())
    assert several.manifest["digest"] == dataset.manifest["digest"]
    other = make(ENVS[name], episodes, max_steps=limit, seed=1)
    assert other.manifest["digest"] != dataset.manifest["digest"]


@pytest.mark.parametrize("name", [name for name in ENVS if name not in SLOW])
def test_every_fitting_policy_runs(make, name):
    actions = make(ENVS[name], 1, max_steps=1).actions
    base = (
        "expert"
        if name in [*BUILT_IN, "table", "backend", "groups", "own table", "masked table"]
        else LINEAR
    )
    kinds = [{"type": kind, "sigma": 1} for kind in ("gaussian", "truncated_gaussian")]
    if actions.discrete:
        kinds = [{"type": "epsilon_greedy", "epsilon": 0.5}, {"type": "softmax", "tau": 100}]
    for kind in kinds:
        policy = {**kind, "base": base}
        # The behaviour itself would get a copy of its pscore. This one is scored on the rows.
        twin = {**policy, **{key: policy[key] * (1 + 1e-9) for key in kind.keys() - {"type"}}}
        targets = {"twin": twin, "plain": "uniform", "greedy": {"type": "greedy", "base": base}}
        config = {"behavior": policy, "targets": targets, "truth": {"episodes": 2}}
        rows = make(ENVS[name], 5, max_steps=5, **config).to_numpy()
        assert (rows["pscore"] > 0).all()
        np.testing.assert_allclose(rows["pscore_twin"], rows["pscore"], rtol=1e-5)


# Each type of policy: an env that it fits, and its keys.
EXAMPLES = {
    "uniform": ("Pendulum-v1", {}),
    "categorical": ("Graph-v0", {"probs": [0.3, 0.7]}),
    "epsilon_greedy": ("CartPole-v1", {"epsilon": 0.4}),
    "softmax": ("CartPole-v1", {"tau": 1}),
    "truncated_gaussian": ("Pendulum-v1", {"sigma": 1}),
    "gaussian": ("Pendulum-v1", {"sigma": 1}),
    "greedy": ("CartPole-v1", {}),
    "noisy": ("Graph-v0", {"score": 50}),
    "mixture": ("Graph-v0", {"of": {"a": "uniform", "b": "expert"}}),
    "sample": ("Graph-v0", {"base": {"type": "python", "class": ref("policies:by_parity")}}),
    "table": ("Graph-v0", {"path": "table.npy"}),
    "python": ("CartPole-v1", {"class": ref("policies:lean")}),
}


@pytest.mark.parametrize("kind", POLICIES)
def test_every_policy_scores_its_own_actions_as_it_logged_them(make, kind):
    np.save("table.npy", np.tile([0.2, 0.8], (8, 1)))
    env, keys = EXAMPLES[kind]
    policy = {"type": kind, **keys}
    # A mixture of one is built apart from the behaviour, and is scored on the logged rows.
    twin = {"type": "mixture", "of": {"twin": policy}}
    if kind == "mixture":
        twin = {**policy, "weights": [2, 2]}
    config = {"behavior": policy, "targets": {"twin": twin}, "truth": {"episodes": 2}}
    rows = make(env, 20, max_steps=4, **config).to_numpy()
    assert (rows["pscore"] > 0).all()
    np.testing.assert_allclose(rows["pscore_twin"], rows["pscore"], rtol=1e-12)
