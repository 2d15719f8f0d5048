import numpy as np
import pytest
from gymnasium import Env, spaces

import basicgym_cli as bg
from basicgym_cli.ope import episodes
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.models.choice import Models
from basicgym_cli.ope.models.contract import horizon
from basicgym_cli.ope.models.dynamics import Ends, LearnedEnv, Moves
from basicgym_cli.ope.models.lookalikes import Lookalikes
from basicgym_cli.ope.observations import Encoder, is_table, states
from support import EPSILON, TRUNCATED, returns

QUICK = {"episodes": 2}
MOSTLY_ONE = {"type": "categorical", "probs": [0.1, 0.9]}


def epsilon(value):
    return {**EPSILON, "epsilon": value}


class Clock(Env):
    """Action 1 pays the step's number, which no observation shows."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return int(action), float(action * self.t), self.t == 10, False, {}


class PaidAtTheEnd(Clock):
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.normal(size=1)
        return self.x.astype(np.float32), {}

    def step(self, action):
        self.t, self.x = self.t + 1, 0.8 * self.x + action - 0.5
        return self.x.astype(np.float32), float(self.x[0]) * (self.t == 25), self.t == 25, False, {}


class Customers(Clock):
    observation_space = spaces.Discrete(10**6)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return int(self.np_random.integers(10**6)), {}

    def step(self, action):
        return 0, float(action), True, False, {}


def own(kind):
    return {"class": f"{__file__}:{kind.__name__}"}


def direct(dataset, **options):
    return bg.evaluate(dataset, ["dm"], **options).iloc[0]


def test_a_table_is_exact_where_every_move_is_certain_and_logged(make):
    dataset = make("Graph-v0", 400, gamma=0.9, targets={"t": MOSTLY_ONE})
    fitted, oracle = dataset.fitted("t"), dataset.oracle("t")
    np.testing.assert_allclose([fitted.q, fitted.v], [oracle.q, oracle.v], atol=1e-12)


@pytest.mark.parametrize(
    ("env", "count", "policy"),
    [("Racetrack-v0", 1000, EPSILON), ("BasicEnv-discrete-v0", 256, "uniform")],
)
def test_dm_finds_the_behaviours_own_mean_return(make, env, count, policy):
    dataset = make(env, count, gamma=0.99, behavior=policy, targets={"t": policy})
    found, sample = direct(dataset), returns(dataset.to_numpy(), 0.99)
    assert found["estimate"] == pytest.approx(sample.mean(), abs=3 * sample.std() / count**0.5)
    assert found["ci_low"] < found["true_value"] < found["ci_high"]


def test_a_far_time_limit_adds_no_steps_to_the_model(make):
    near, far = (
        make("Racetrack-v0", 50, behavior=EPSILON, max_steps=limit) for limit in (1000, 100_000)
    )
    assert horizon(Episodes(near)) == horizon(Episodes(far)) == 1000


def test_a_table_counts_steps_apart_when_they_differ(make):
    dataset = make(own(Clock), 200, targets={"t": MOSTLY_ONE}, truth=QUICK)
    first = dataset.to_numpy()["step"] == 0
    assert direct(dataset)["estimate"] == pytest.approx(0.9 * 55)
    np.testing.assert_allclose(dataset.fitted("t").all_actions[first], [[48.6, 49.6]] * 200)


def test_a_reward_that_depends_on_the_step_is_not_left_to_the_simulator(make):
    dataset = make(own(PaidAtTheEnd), 400, targets={"t": MOSTLY_ONE}, truth=QUICK)
    assert direct(dataset)["estimate"] == pytest.approx(0.4 * (1 - 0.8**25) / 0.2, rel=0.15)


def test_a_huge_discrete_observation_is_not_spelt_out(make):
    dataset = make(own(Customers), 2000, targets={"t": MOSTLY_ONE}, truth=QUICK)
    logged = Episodes(dataset)
    assert not is_table(logged)
    assert Encoder(logged).of(logged).shape == (2000, 64)
    assert direct(dataset)["estimate"] == pytest.approx(0.9, abs=0.01)


def test_states_are_equal_exactly_where_observations_are(make):
    logged = Episodes(make("Racetrack-v0", 100))
    state, total = states(logged)
    distinct, inverse = np.unique(logged.obs[0], axis=0, return_inverse=True)
    assert total == len(distinct) == len(set(zip(state, inverse.ravel(), strict=True)))


@pytest.mark.parametrize("target", [epsilon(0.3), "greedy"])
def test_the_simulator_values_a_target_that_outlasts_the_logs(make, target):
    config = {"gamma": 0.99, "behavior": epsilon(0.7), "truth": {"episodes": 2000}}
    dataset = make("CartPole-v0", 300, targets={"t": target}, **config)
    found, fitted = direct(dataset), dataset.fitted("t")
    assert found["true_value"] > 2 * found["behavior_value"]
    assert found["estimate"] == pytest.approx(found["true_value"], rel=0.03)
    assert found["ci_low"] < found["true_value"] < found["ci_high"]
    # A second fit, so this also shows that fits repeat.
    assert fitted.v[dataset.to_numpy()["step"] == 0].mean() == found["estimate"]
    assert np.abs(fitted.q).max() < 1000


def test_the_simulator_needs_neither_pscores_nor_the_last_observations(make):
    config = {"gamma": 0.97, "targets": {"t": epsilon(0.6)}, "truth": {"episodes": 4000}}
    dataset = make("CartPole-v1", 400, **config)
    frame = dataset.to_pandas().filter(regex="^(?!next_obs|pscore$)")
    logs = bg.from_pandas(frame, "logs", n_actions=2, gamma=0.97)
    found, truth = bg.evaluate(logs), dataset.manifest["true_values"]["t"]["value"]
    assert found["estimator"].tolist() == ["dm"]
    assert found["estimate"][0] == pytest.approx(truth, rel=0.04)
    assert len(bg.evaluate(logs, pscore="estimated")) == 10


def test_an_estimate_does_not_depend_on_the_other_targets(make):
    config = {"behavior": TRUNCATED, "truth": QUICK}
    alone = make("BasicEnv", 500, targets={"t": "greedy"}, **config)
    among = make("BasicEnv", 500, targets={"u": "uniform", "t": "greedy"}, **config)
    assert bg.evaluate(alone)["estimate"].tolist() == bg.evaluate(among)["estimate"].tolist()[10:]


def test_a_model_that_is_fitted_to_a_sample_serves_every_chunk(make, monkeypatch):
    env = {"id": "BasicEnv-discrete-v0", "n_actions": 3, "step_per_episode": 2}
    dataset = make(env, 4000, targets={"t": EPSILON})
    monkeypatch.setattr(episodes, "_CHUNK_ROWS", 2000)
    found, rows = direct(dataset), dataset.to_numpy()
    assert found["ci_low"] < found["true_value"] < found["ci_high"]
    assert dataset.fitted("t").v[rows["step"] == 0].mean() == pytest.approx(found["estimate"])


@pytest.mark.parametrize("env", ["FrozenLake-v1", "BasicEnv-discrete-v0"])
def test_an_episodes_own_rewards_do_not_reach_its_values(make, env):
    dataset = make(env, 100, targets={"t": EPSILON}, truth=QUICK)
    plain, changed = Episodes(dataset), Episodes(dataset)
    changed.reward[changed.episode == 0] += 1e-3
    before, after = (Models(one).fit("t").values(one).q for one in (plain, changed))
    np.testing.assert_allclose(after[plain.fold == 0], before[plain.fold == 0], atol=1e-9)
    assert np.abs(after - before).max() > 1e-6


def test_lookalikes_draw_from_the_conditional_distribution():
    generator = np.random.default_rng(0)
    x = generator.random((20_000, 1), np.float32)
    y = generator.random(20_000) < x[:, 0]
    asked = np.linspace(0.7, 0.9, 5000)[:, None]
    assert y[Lookalikes(x, y, 10).draw(asked, generator)].mean() == pytest.approx(0.8, abs=0.03)


def test_a_learned_env_turns_on_the_circle_and_ends_where_the_logs_do():
    def at(angle):
        return np.column_stack([np.cos(angle), np.sin(angle)]).astype(np.float32)

    generator = np.random.default_rng(0)
    angle, push = generator.uniform(-np.pi, np.pi, (2, 5000))
    action, after = push[:, None].astype(np.float32), at(angle + 0.1 * push)
    ended = after[:, 1] > 0.9
    moves = Moves(at(angle), action, 50.0 * ended - push**2, after, ended, np.ones(5000, bool))
    env, inputs = LearnedEnv(moves, Ends(moves), horizon=10, seed=0), at(np.full(100, -1.0))
    for step in range(1, 12):
        inputs, reward, ends = env.step(inputs, np.full((100, 1), 2, np.float32), generator)
        np.testing.assert_allclose(inputs, at(np.full(100, 0.2 * step - 1)), atol=0.02)
        np.testing.assert_allclose(np.hypot(*inputs.T), 1, atol=1e-3)
        assert (ends == (step == 11)).all()
        np.testing.assert_allclose(reward, 50 * ends - 4, atol=0.05)
