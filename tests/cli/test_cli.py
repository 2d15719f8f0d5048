"""The commands, as real processes."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import basicgym_cli as bg
from support import COMMAND, CONFIGS, contents, ref, run, run_json, user_env, write_config

COMMANDS = [
    "generate",
    "check",
    "inspect",
    "verify",
    "lock",
    "evaluate",
    "report",
    "export",
    "init",
    "list",
    "schema",
]
PRESETS = sorted(path.stem for path in CONFIGS.glob("*.yaml"))


def test_generate_writes_to_the_default_folder_and_inspect_describes_it():
    made = run_json("generate", CONFIGS / "binary.yaml", "--set", "episodes=100")
    seen = run_json("inspect", "datasets/binary")
    assert [made[key] for key in ("episodes", "rows", "digest")] == [100, 1000, seen["digest"]]
    text = run("inspect", "datasets/binary").stdout
    for part in ("Box(5,)", "Discrete(10)", "1,000 rows", "100 terminated", "sharper", "effective"):
        assert part in text


def test_a_suite_is_inspected_verified_and_evaluated():
    run("generate", CONFIGS / "graph.yaml", "--set", "sweep.seed=[1, 2]", "-o", "suite")
    assert "seed-2" in run("inspect", "suite").stdout
    assert run_json("verify", "suite", "--replay")["ok"]
    assert "relative_mse" in run("evaluate", "suite").stdout


@pytest.mark.parametrize("workers", [1, 2])
def test_json_stands_alone_whatever_the_users_code_prints(tmp_path, workers):
    env = {"id": "BasicEnv", "StateTransitionFunction": ref("worlds:Chatty")}
    config = write_config(tmp_path / "c.yaml", episodes=130, env=env, output={"rows_per_file": 1})
    result = run("generate", config, "--json", "--workers", workers)
    assert json.loads(result.stdout)["rows"] == 1300
    assert "hello from C" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["generate", "missing.yaml"],
        ["generate", CONFIGS / "graph.yaml", "--workers", 0],
        ["generate", CONFIGS / "graph.yaml", "--set", "episodes"],
        ["generate", CONFIGS / "graph.yaml", "--locked"],
        ["inspect", "nowhere"],
        ["init", "cartpol"],
        ["export", ".", "--to", "csv", "-o", "x"],
    ],
)
def test_a_bad_call_exits_with_2_and_writes_nothing(tmp_path, arguments):
    result = run(*arguments, code=2)
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])
    assert result.stderr.startswith("error: ")


def test_debug_shows_the_traceback():
    result = subprocess.run([*COMMAND, "inspect", "nowhere", "--debug"], capture_output=True)
    assert b"Traceback" in result.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"Example: basicgym {command}" in run(command, "--help").stdout


def test_the_shell_completes_commands_and_presets():
    for words, wanted in (("basicgym gen", "generate"), ("basicgym init cartp", "cartpole")):
        env = {"_BASICGYM_COMPLETE": "complete_bash", "COMP_WORDS": words}
        assert run(env=env | {"COMP_CWORD": str(words.count(" "))}).stdout.split() == [wanted]


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        (["--help"], ["numba", "pyarrow"]),
        (["inspect", Path(__file__).parents[1] / "stored/format-1"], ["numba", "pandas"]),
        (["generate", CONFIGS / "continuous.yaml"], ["torch", "pandas", "matplotlib", "ray"]),
        (["evaluate", Path(__file__).parents[1] / "stored/format-1"], ["torch", "matplotlib"]),
    ],
)
def test_heavy_libraries_load_only_when_used(arguments, absent):
    lines = run(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "basicgym_cli" in imported
    assert not imported & set(absent)


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("matplotlib", ["report", "."]),
        ("minari", ["export", ".", "--to", "minari", "-o", "x"]),
        ("moog", ["generate", CONFIGS / "moog_pong.yaml"]),
        ("ray", ["generate", CONFIGS / "graph.yaml", "--ray", "local"]),
    ],
)
def test_a_missing_extra_gets_one_line(module, arguments):
    hide = f"import sys; sys.modules['{module}'] = None; import basicgym_cli.__main__"
    result = subprocess.run(
        [sys.executable, "-c", hide, *arguments], capture_output=True, text=True
    )
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert "pip install 'basicgym-cli[" in result.stderr
    assert ("--no-deps moog-games" in result.stderr) == (module == "moog")


def test_a_terminal_gets_a_bar_with_the_rate_and_time_left():
    ours, theirs = pty.openpty()
    command = [*COMMAND, "generate", CONFIGS / "continuous.yaml", "--set", "episodes=1e5"]
    shown = b""
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        with suppress(OSError):  # how a terminal says that its program has ended
            while chunk := os.read(ours, 4096):
                shown += chunk
    assert all(part.encode() in shown for part in ("━", "steps/s", "s left"))
    assert "\x1b" not in run("generate", CONFIGS / "discrete.yaml").stderr


def test_labels_cannot_steer_the_terminal(make):
    dataset = make(user_env("Words", actions=["\x1b[2J[red]a", "\x9bb"]))
    text = run("inspect", dataset.path).stdout
    assert "[red]a" in text
    assert not {"\x1b", "\x9b"} & set(text)


def test_init_copies_a_preset_with_its_code_and_overwrites_nothing(tmp_path):
    run("init", "custom", "mine/a.yaml")
    run("generate", "mine/a.yaml", "--set", "episodes=5")
    (tmp_path / "mine/my_world.py").write_text("# my edits")
    before = contents(tmp_path / "mine")
    assert "my_world.py exists" in run("init", "custom", "mine/b.yaml", code=2).stderr
    assert contents(tmp_path / "mine") == before


@pytest.fixture(scope="module")
def schema():
    return json.loads(run("schema").stdout)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_fits_the_schema_and_runs(schema, preset):
    jsonschema.validate(YAML().load(CONFIGS / f"{preset}.yaml"), schema)
    assert bg.generate(CONFIGS / f"{preset}.yaml", set={"episodes": 2}).manifest["rows"] >= 2


def test_the_schema_describes_every_key_and_catches_mistakes(schema):
    for part in [schema, *schema["$defs"].values()]:
        assert all(key["description"] for key in part.get("properties", {}).values())
    for wrong in ({"env": {"id": "BasicEnv", "stat_dim": 3}}, {"behavior": {"type": "softmax"}}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"episodes": 1, "env": "BasicEnv", **wrong}, schema)


def test_list_names_envs_policies_and_presets():
    assert {"Racetrack-v0", "softmax", "d3rlpy", *PRESETS} <= set(run("list").stdout.split())
