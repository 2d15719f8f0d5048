"""No secret and no home path is stored or shown."""

import json
import traceback
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import basicgym_cli as bg
from basicgym_cli.config.public import as_json
from support import run, write_config

CODE = """
import gymnasium

class Echo(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, pay=0, fail=False, **others):
        self.pay = pay
        if fail:
            raise ConnectionError(f"cannot reach {others} from {__file__}")

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return int(self.np_random.integers(2)), {}

    def step(self, action):
        return 0, self.pay, True, False, {}

gymnasium.registry.pop("Echo-v0", None)
gymnasium.register("Echo-v0", Echo)
"""
SECRETS = {
    "db_password": 90210,
    "api_keys": ["opensesame"],
    "auth": ["me", "opensesame"],
    "credentials": {"a": "opensesame"},
    "secretKey": "opensesame",
    "openai_key": "opensesame",
    "pwd": "opensesame",
    "passphrase": "opensesame",
    "PIN": 90210,
    "conninfo": "host=db password=opensesame",
    "url": "postgres://u:opensesame/q@db",
    "db": "sqlite:////home/opensesame/x.db",
    "hook": "https://example.org/services/opensesame",
    "x": "sk-opensesame0123",
    "flags": ["--password", "opensesame1"],
    "argv": ["--db-password", "opensesame"],
    "variables": [{"name": "password", "value": "opensesame"}],
    "tags": {"Name": "DB_TOKEN", "Value": "opensesame"},
    "pairs": [["password", "opensesame"]],
    "nested": {"deep": [{"accessToken": "opensesame"}]},
    "by_host": {"https://u:opensesame@h": 1},
    "phone": 4155590210,
}


@pytest.fixture(autouse=True)
def _the_users_code():
    Path("mine.py").write_text(CODE)


def config(**args):
    return {"episodes": 4, "env": {"class": "mine.py:Echo", "args": args}}


def everything_written():
    files = [path for path in Path().rglob("*") if path.suffix in (".json", ".html")]
    return "".join(f"{path}\n{path.read_text()}" for path in files)


@pytest.mark.parametrize("env", [config(**SECRETS)["env"], {"id": "mine.py:Echo-v0", **SECRETS}])
def test_no_secret_reaches_a_manifest_or_a_lock(tmp_path, env):
    path = write_config(tmp_path / "c.yaml", episodes=4, env=env)
    run("lock", path, "--workers=1")
    bg.generate(path, "out", locked=True, workers=1)
    assert not [word for word in ("opensesame", "90210") if f"{word}" in everything_written()]


def test_ordinary_settings_are_kept():
    args = {"size": 8, "limit": 2_000_000, "wind": 0.125, "mode": "very_hard", "map": "8x8"}
    args |= {"algo": "PPO", "inner": "CartPole-v1"}
    args |= {"n_keys": 3, "use_token": True, "goal": [1, 2], "seed": 20240131, "file": "mine.py"}
    assert bg.generate(config(**args), "out", workers=1).manifest["config"]["env"]["args"] == args


@given(st.from_regex(r"[A-Za-z0-9+/_=-]{20,60}", fullmatch=True), st.sampled_from("ab"))
def test_no_long_token_is_kept_under_any_name(token, name):
    token = f"{token[:9]}7{token[9:]}"
    assert token not in json.dumps(as_json(config(**{name: [token]}), Path.cwd()))


def test_a_changed_secret_makes_the_dataset_stale_and_is_not_shown():
    bg.generate(config(token="first-1"), "out", workers=1)
    with pytest.raises(bg.UsageError, match="hidden value") as error:
        bg.generate(config(token="second-2"), "out", workers=1)
    assert "second" not in str(error.value)


@pytest.mark.parametrize("inside", [True, False])
def test_the_home_folder_is_not_stored(tmp_path, monkeypatch, inside):
    home = tmp_path / "homes/alice" if not inside else tmp_path / "alice"
    (home / "data").mkdir(parents=True)
    (home / "data/v.csv").write_text("1")
    monkeypatch.setenv("HOME", str(home))
    args = {"a": str(home / "data/v.csv"), "b": f"--in={home}/x", "c": f"{home}/absent"}
    bg.generate(config(**args), "out", workers=1)
    assert "alice" not in everything_written()


def test_the_users_own_error_is_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("TOKEN", "from-the-shell")
    with pytest.raises(bg.UserCodeError) as error:
        bg.generate(config(fail=True, t="${env:TOKEN}", **SECRETS), "out", workers=1)
    shown = "".join(traceback.format_exception_only(error.value)) + error.value.frames
    assert "cannot reach" in shown
    assert not [w for w in ("opensesame", "90210", "from-the-shell", str(tmp_path)) if w in shown]


@pytest.mark.parametrize(
    "sweep",
    [
        {"env.args.token": ["opensesame", "letmein"]},
        {"env.args": [{"url": "s3://opensesame@a"}, {"url": "s3://letmein@a"}]},
    ],
)
def test_swept_secrets_become_numbers(sweep):
    suite = bg.generate(config() | {"sweep": sweep | {"seed": [0, 1]}}, "out", workers=1)
    name = next(iter(sweep)).rpartition(".")[2]
    assert [d.location.name for d in suite] == [f"{name}-{i}_seed-{s}" for i in "01" for s in "01"]
    assert len({json.dumps(dataset.swept) for dataset in suite}) == 4
    assert not [word for word in ("opensesame", "letmein") if word in everything_written()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("'${env:NOT_SET_HERE}'", "line 2: seed: .*NOT_SET_HERE is not set"),
        ("${oc.env:HOME}", r"line 2: seed: the only \$"),
        ("${episodes}", r"line 2: seed: the only \$"),
        ("[${env:HOME}]", "line 2: .*needs quotes"),
    ],
)
def test_a_bad_reference_is_refused(text, message):
    Path("c.yaml").write_text(f"episodes: 2\nseed: {text}\nenv: Graph-v0")
    with pytest.raises(bg.UsageError, match=message):
        bg.generate("c.yaml")


def test_a_variable_reaches_the_code_and_only_its_reference_is_stored(tmp_path, monkeypatch):
    variables = {"PAY": "0.8125", "FAIL": "false", "PW": "opensesame", "SEED": "90210"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    args = {"pay": "${env:PAY}", "fail": "${env:FAIL}", "url": "db://u:${env:PW}@h", "a": "$${x}"}
    path = write_config(tmp_path / "c.yaml", **config(**args), seed="${env:SEED}")
    dataset = bg.generate(path, "out", workers=1)
    assert set(dataset.to_numpy()["reward"]) == {0.8125}
    stored = dataset.manifest["config"]
    assert (stored["seed"], stored["env"]["args"]["pay"]) == ("${env:SEED}", "${env:PAY}")
    assert "${env:PW}" in stored["env"]["args"]["url"]
    assert not [word for word in ("opensesame", "90210") if word in json.dumps(stored)]
    assert bg.generate(path, "out", workers=1).manifest == dataset.manifest
    monkeypatch.setenv("PW", "changed")
    with pytest.raises(bg.UsageError, match="hidden value"):
        bg.generate(path, "out", workers=1)


def test_settings_that_differ_in_a_hidden_value_are_not_pooled():
    extra = {"targets": {"t": "uniform"}, "truth": {"episodes": 2}}
    sweep = {"sweep": {"env.args.token": ["a", "b"], "seed": "0..1"}}
    suite = bg.generate(config() | extra | sweep, "out", workers=1)
    assert list(bg.evaluate(suite, ["tis"])["setting"]) == ["token-0"] * 2 + ["token-1"] * 2
    apart = [bg.generate(config(token=token) | extra, token, workers=1) for token in "ab"]
    assert bg.evaluate(apart, ["tis"])["setting"].nunique() == 2


def test_a_lock_that_names_its_datasets_by_their_secrets_still_passes(tmp_path):
    path = write_config(tmp_path / "c.yaml", **config(), sweep={"env.args.pwd": ["a", "b"]})
    run("lock", path, "--workers=1")
    lock = json.loads(Path("c.lock.json").read_text())
    for entry, secret in zip(lock["datasets"], "ab", strict=True):  # as 0.1.0 wrote them
        entry["name"], entry["config"]["env"]["args"]["pwd"] = f"pwd-{secret}", secret
    Path("c.lock.json").write_text(json.dumps(lock))
    assert len(bg.generate(path, "out", locked=True, workers=1)) == 2


def test_a_policy_that_comes_late_has_its_secrets_masked():
    Path("late.py").write_text("def ask(obs, **args):\n    raise ConnectionError(args)")
    policy = {"type": "python", "class": "late.py:ask", "args": {"token": "opensesame"}}
    world = {"episodes": 4, "env": "Graph-v0"}
    dataset = bg.generate(world, "out", workers=1)
    for call in (
        lambda: bg.value(world, policy, workers=1),
        lambda: bg.evaluate(dataset, targets={"late": policy}, workers=1),
    ):
        with pytest.raises(bg.UserCodeError, match=r"'token': '<targets.\w+.args.token>'"):
            call()


def test_errors_in_python_name_no_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(bg.ConfigError, match=r"^~/c.yaml, line"):
        bg.generate(write_config(tmp_path / "c.yaml", episodes=-1, env="Graph-v0"))
    with pytest.raises(bg.BasicGymError, match="~/nothing"):
        bg.load(tmp_path / "nothing")


@pytest.mark.parametrize("is_late", [False, True])
def test_asking_a_datasets_policy_masks_its_secrets(tmp_path, is_late):
    (tmp_path / "picky.py").write_text(
        "import os\nimport numpy as np\n"
        "def act(obs, token):\n"
        "    if os.path.exists('expired'):\n"
        "        raise ValueError(f'{token} has expired')\n"
        "    return np.full((len(obs), 2), 0.5)\n"
    )
    targets = {"t": {"type": "python", "class": "picky.py:act", "args": {"token": "x9Kq27Lw"}}}
    config = {"env": "Graph-v0", "episodes": 5, "targets": {} if is_late else targets}
    dataset = bg.generate(config, "out")
    dataset, given = (dataset.with_targets(targets), None) if is_late else (dataset, config)
    policy = dataset.policy("t", given)
    (tmp_path / "expired").touch()
    for ask in (lambda: policy.probs(0), lambda: dataset.oracle("t", given)):
        assert_masked(ask, "targets.t.args.token")


def assert_masked(call, key):
    with pytest.raises(bg.UserCodeError, match=f"<{key}> has expired") as raised:
        call()
    assert "x9Kq27Lw" not in "".join(traceback.format_exception(raised.value))


def test_running_a_datasets_env_masks_its_secrets(tmp_path):
    (tmp_path / "picky.py").write_text(
        "import os, basicgym_cli as bg\n"
        "class Picky(bg.SimpleEnv):\n"
        "    state_dim, n_actions, max_steps = 1, 2, 3\n"
        "    def __init__(self, token):\n"
        "        self.token = token\n"
        "    def reset(self, rng):\n"
        "        return self.step(0, rng)[0]\n"
        "    def step(self, action, rng):\n"
        "        if os.path.exists('expired'):\n"
        "            raise ValueError(f'{self.token} has expired')\n"
        "        return [0.0], 0.0, False\n"
    )
    config = {"env": {"class": "picky.py:Picky", "args": {"token": "x9Kq27Lw"}}, "episodes": 5}
    dataset = bg.generate(config, "out")
    view, env = dataset.with_targets({"a": "uniform"}, config=config), dataset.make_env(config)
    env.reset(seed=0)
    (tmp_path / "expired").touch()
    for call in (
        lambda: dataset.replay(1, config),
        lambda: view.with_targets({"b": "uniform"}),
        lambda: env.step(0),
        env.reset,
    ):
        assert_masked(call, "env.args.token")
