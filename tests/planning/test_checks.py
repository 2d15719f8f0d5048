"""Careless code is refused with its name, the evidence and a remedy. Sound code passes."""

import json

import numpy as np
import pytest

import basicgym_cli as bg
from support import ref, run, write_config


def env(name, module="careless"):
    return {"env": {"class": ref(f"{module}:{name}")}}


def part(name, key="StateTransitionFunction", module="careless"):
    return {"env": {"id": "BasicEnv", key: ref(f"{module}:{name}")}}


def python(name, module="careless"):
    return {"type": "python", "class": ref(f"{module}:{name}")}


def acting(policy, world="CartPole-v1"):
    return {"env": world, "behavior": policy}


def greedy(name, module="careless"):
    return {"type": "greedy", "base": python(name, module)}


def mixed(member):
    return {"type": "mixture", "of": {"other": "uniform", "own": member}}


def crashes(where, **args):
    return {"env": {"class": ref("careless:Crashes"), "args": {"where": where, **args}}}


def shop(kind, module):
    return {"env": {"class": ref(f"{module}:Shop"), "args": {"kind": kind}}}


def capped(low, high):
    return {"env": {"class": ref("careless:Capped"), "args": {"low": low, "high": high}}}


def per_episode(name, module="careless"):
    return python(name, module) | {"per_episode": True}


TASK = env("Task")["env"]
SHOCKED = ["start", "observation", "state", "reward", "end"]
FIXED, KEPT = "fixed number", "state is kept from one episode"
CARELESS = [
    (env("OwnResetSeed"), f"OwnResetSeed.*{FIXED}.*same start"),
    (env("SeedsNumpy"), f"SeedsNumpy.*{FIXED}.*same start"),
    (env("SeedsPython"), f"{FIXED}.*same start"),
    (env("PinnedWind"), f"{FIXED}.*wind gives them all the same noise"),
    (env("SeedsEachStep"), f"{FIXED}.*steps all have the same noise"),
    (env("OnePricePath"), f"{FIXED}.*same actions always give the same episode"),
    (env("OneGoal"), f"{FIXED}.*same start"),
    (env("OneGoalOfItsOwn"), f"{FIXED}.*same start"),
    (env("OnePositionAtRest"), f"{FIXED}.*same start"),
    (env("OneDemandPath"), f"{FIXED}.*same actions always give the same episode"),
    *((shop(kind, "careless"), f"{FIXED}.*follow the same demand") for kind in ("array", "list")),
    (env("SeededEachStep"), "SeededEachStep.*same number in every step.*next_obs"),
    (env("LegacySeededEachStep"), "same number in every step.*reward"),
    *((capped(*at), "Capped.* mixes the episodes.*reward") for at in [(0, 0.99), (0.01, 0.99)]),
    (env("SpeedLimit"), "SpeedLimit mixes the episodes.*next_obs"),
    (env("Budget"), "Budget mixes the episodes.*reward"),
    (env("NextPatient"), f"NextPatient, {KEPT}.*obs differs.*It keeps patients"),
    (env("GlobalTicket"), f"{KEPT}.*TICKETS"),
    (env("Fuel"), f"{KEPT}.*terminated differs.*It keeps fuel"),
    (env("Curriculum"), f"{KEPT}.*It keeps played"),
    (env("WearWithEntropy"), f"{KEPT}.*reward differs"),
    (
        env("scaled_rewards"),
        f"scaled_rewards, under NormalizeReward.*{KEPT}.*update_running_mean = False",
    ),
    (env("CountsInInfo") | {"record": ["info"]}, f"{KEPT}.*info_total.*info.KEY"),
    (env("ShortSeeds"), "ShortSeeds seeds .*np_random with so few numbers"),
    (env("CachedNoise"), f"{KEPT}.*another order"),
    (env("Slippery"), f"{KEPT}.*It keeps heading"),
    (env("RareDefault"), f"{KEPT}.*reward differs.*rate"),
    (part("CachedShock", "RewardFunction"), "CachedShock, state is kept"),
    (env("SharedBasket"), "instances of SharedBasket share state"),
    (env("OneSimulator"), "instances of OneSimulator share state"),
    (env("WorldFromEntropy"), "each instance of WorldFromEntropy is another world"),
    (env("OneStart"), "OneStart gives a whole batch.*at the start"),
    (part("OneShock"), "OneShock gives a whole batch of episodes the same noise"),
    (part("OneBonus", "RewardFunction"), "OneBonus gives a whole batch.*reward"),
    *((crashes(where), "Crashes.* gives a whole batch") for where in SHOCKED),
    (part("RareBonus", "RewardFunction"), "RareBonus gives a whole batch.*reward"),
    (acting(python("explores_now_and_then")), "not deterministic.*pscore"),
    (acting(greedy("kicks_now_and_then"), "Pendulum-v1"), "same noise"),
    (env("OneClaimSize"), f"OneClaimSize.*{FIXED} in some steps, so their reward"),
    (env("OneGust"), f"OneGust.*{FIXED} in some steps.*obs"),
    (acting(python("rescales_if_large"), TASK), "rescales_if_large.*among others"),
    (acting(python("brakes_for_all"), TASK), "brakes_for_all.*among others"),
    (acting(per_episode("LateWarmUp"), TASK), "LateWarmUp.*has a memory.*It keeps .*steps"),
    (acting(per_episode("CommonCounts"), TASK), "CommonCounts.*instances share state"),
    (acting(greedy("centred_and_seldom_kicked"), "Pendulum-v1"), "among others"),
    (part("NormOfAll"), "NormOfAll mixes the episodes"),
    (part("Centred"), "Centred mixes the episodes"),
    (part("Momentum"), "Momentum, state is kept from one step"),
    (part("LastAction", "RewardFunction"), "LastAction, state is kept from one step"),
    (part("Reseeds"), f"Reseeds.*{FIXED}"),
    (part("BatchReseeds"), "BatchReseeds.*place in the batch"),
    (part("DisagreeingDrift", module="worlds"), "step_batch disagrees with DisagreeingDrift.step"),
    (acting(greedy("Smoothed")), "Smoothed, the policy behavior has a memory.*per_episode: true"),
    (acting(python("Decaying")), "has a memory"),
    (acting(python("WarmUp")), "has a memory"),
    (acting(mixed(python("WarmUp"))), "has a memory.*per_episode: true"),
    (acting(greedy("Integrator"), "Pendulum-v1"), "has a memory"),
    (acting(python("samples_itself")), "not deterministic.*pscore"),
    (acting(python("moody", "policies")), "not deterministic.*pscore"),
    (acting(python("first_row_only")), "alone"),
    (acting(greedy("one_jitter"), "Pendulum-v1"), "same noise"),
    (
        {
            "env": "CartPole-v1",
            "targets": {"t": {"type": "softmax", "tau": 1, "base": python("standardised")}},
        },
        "standardised, the policy t answers differently",
    ),
]


@pytest.mark.parametrize(("config", "message"), CARELESS)
def test_careless_code_is_refused_and_nothing_is_written(make, tmp_path, config, message):
    with pytest.raises(bg.UserCodeError, match=f"(?s){message}.*unchecked: true"):
        make(episodes=1000, **config)
    assert not list(tmp_path.iterdir())


RANDOM_STARTS = [
    *("Bookkeeper", "Levels", "ModuleGenerator", "SeedsNumpyProperly", "DropsTheSeed"),
    *("SamplesItsSpace", "HiddenGenerator"),
]


@pytest.mark.parametrize(
    "config",
    [
        *(env(name, "odd") for name in ("Clockwork", "PureCache", "FixedMaze", "frozen", "timed")),
        *(env(name, "odd") for name in ("Maze", "UnseenMaze", "SlipperyMaze", "PaintedMaze")),
        env("CountsInInfo") | {"record": ["info.action"]},
        *(crashes(where, shared=False) for where in SHOCKED),
        *(crashes("end", shared=False, chance=chance) for chance in (1e-4, 0.3, 0.5, 0.999)),
        *({**env(name, "odd"), "episodes": 1000} for name in ("CellByCell", "LazyTable")),
        env("LosesWhatIsPickled", "odd"),
        shop("array", "odd"),
        env("Corridor", "odd") | {"behavior": {"type": "categorical", "probs": [0, 1]}},
        *({**env(name, "odd"), "episodes": 1000} for name in ("Jumps", "ReadsItsRow", "Regulars")),
        *(env(name, "odd") for name in ("FixedCap", "DrawsForSome", "OwnSpeedLimit")),
        acting(per_episode("CountsItsCalls", "odd")),
        acting(python("by_bin", "odd"), TASK),
        part("Rejection", module="odd"),
        part("RareJumps", module="odd"),
        part("Network", "RewardFunction", "odd"),
        acting(python("Memoised", "odd")),
        acting(mixed(python("Memoised", "odd"))),
        acting(python("stable_softmax", "odd")),
        acting(greedy("jitter", "odd"), "Pendulum-v1"),
    ],
)
def test_sound_code_passes(make, config):
    assert "findings" not in make(**config).manifest


@pytest.mark.parametrize("name", RANDOM_STARTS)
def test_each_episode_has_its_own_start_and_the_same_on_every_run(make, name):
    one, other = (make(episodes=200, **env(name, "odd")) for _ in range(2))
    rows = one.to_numpy()
    assert len(np.unique(rows["obs"][rows["step"] == 0])) >= 200
    assert one.manifest["digest"] == other.manifest["digest"]
    assert "findings" not in one.manifest


@pytest.mark.parametrize(
    ("config", "columns"),
    [
        (env("Entropy", "odd"), ["reward"]),
        (env("Stamped", "odd") | {"record": ["info"]}, ["info_at"]),
        (env("timed", "odd") | {"record": ["info"]}, ["info_episode_t"]),
        (part("Unseeded", module="worlds"), ["next_obs"]),
    ],
)
def test_data_that_cannot_be_repeated_is_marked_and_cannot_be_locked(tmp_path, config, columns):
    path = write_config(tmp_path / "c.yaml", episodes=20, **config)
    with pytest.warns(UserWarning, match=columns[0]):
        (finding,) = bg.generate(path, "out", workers=1).manifest["findings"]
    assert (finding["kind"], finding["columns"]) == ("unrepeatable", columns)
    assert "up to date" in run("generate", path, "-o", "out").stderr
    assert columns[0] in run("lock", path, code=1).stderr
    assert not (tmp_path / "c.lock.json").exists()


def test_unchecked_publishes_and_every_reader_shows_the_finding(tmp_path):
    config = env("NextPatient") | {"episodes": 40, "targets": {"t": "uniform"}}
    config |= {"truth": {"episodes": 20}}
    assert KEPT in run("lock", write_config(tmp_path / "c.yaml", **config), code=1).stderr
    with pytest.warns(UserWarning, match=KEPT):
        dataset = bg.generate(config | {"unchecked": True}, "out", workers=1)
    assert [finding["kind"] for finding in dataset.manifest["findings"]] == ["unsound"]
    assert KEPT in run("inspect", "out").stdout
    assert KEPT in json.dumps(bg.evaluate(dataset, ["pdis"]).attrs["notes"])
    run("report", "out", "-o", "r.html")
    assert KEPT in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    "sweep",
    [
        {"env.class": [ref("careless:Task"), ref("careless:NextPatient")]},
        {"behavior": ["uniform", python("Decaying")]},
    ],
)
def test_every_member_of_a_sweep_is_checked(make, sweep):
    with pytest.raises(bg.UserCodeError, match=r"NextPatient|Decaying"):
        make(**env("Task"), sweep=sweep)


def test_the_cost_does_not_grow_with_the_seeds_or_the_episodes(make, tmp_path):
    (tmp_path / "counted.py").write_text(
        "from basicgym_cli import SimpleEnv\n"
        "class Env(SimpleEnv):\n"
        "    state_dim, n_actions = 1, 2\n"
        "    def reset(self, rng, start_state=None):\n"
        "        with open('resets', 'a') as log: log.write('.')\n"
        "        return [0]\n"
        "    def step(self, action, rng): return [0], 0, True\n"
    )
    extra = []
    for episodes, seeds in ((1100, [0]), (2000, [0, 1])):
        (tmp_path / "resets").write_text("")
        make({"class": "counted.py:Env"}, episodes, sweep={"seed": seeds})
        extra.append(len((tmp_path / "resets").read_text()) - episodes * len(seeds))
    assert extra[0] == extra[1] < 300


def test_live_objects_are_checked_too(make):
    class Lagging(bg.BaseStateTransitionFunction):
        last = 0.0

        def step(self, state, action):
            self.last += 0.1 * action[0]
            return state + self.last

    class Numbered(bg.SimpleEnv):
        state_dim, n_actions, count = 1, 2, 0

        def reset(self, rng, start_state=None):
            Numbered.count += 1
            return [Numbered.count]

        def step(self, action, rng):
            return [0], 0.0, True

    for world in (
        {"id": "BasicEnv", "StateTransitionFunction": Lagging(5, 3)},
        {"class": Numbered},
    ):
        with pytest.raises(bg.UserCodeError, match="state is kept"):
            make(world)


def test_code_that_differs_between_processes_is_refused(make, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    with pytest.raises(bg.UserCodeError, match=r"another process.*reward"):
        make(**env("HashedPay"), workers=2, output={"rows_per_file": 50})
    assert not list(tmp_path.glob("dataset*"))


def test_a_target_is_checked_on_real_logs_too(make):
    logs = bg.from_pandas(make("CartPole-v1", episodes=20).to_pandas(), "logs", n_actions=2)
    for name, message in (("Decaying", "has a memory"), ("first_row_only", "alone")):
        with pytest.raises(bg.UserCodeError, match=message):
            bg.evaluate(logs, ["pdis"], targets={"t": python(name)})
    sound = bg.evaluate(logs, ["pdis"], targets={"t": python("Memoised", "odd")})
    assert np.isfinite(sound["estimate"]).all()


def test_values_kept_on_self_for_each_lane_get_a_remedy(make):
    with pytest.raises(bg.UserCodeError, match=r"GoalsOnSelf.step raised.*in its state, not on"):
        make(**env("GoalsOnSelf"))
