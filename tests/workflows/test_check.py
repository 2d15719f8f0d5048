import pytest

from support import CONFIGS, ref, run, user_env, write_config


def moving(name, **args):
    return {
        "id": "BasicEnv",
        "StateTransitionFunction": {"class": ref(f"worlds:{name}"), "args": args},
    }


@pytest.mark.parametrize("preset", ["custom", "simple", "racetrack", "blackjack", "ope_benchmark"])
def test_sound_configs_pass_and_nothing_is_written(tmp_path, preset):
    assert run("check", CONFIGS / f"{preset}.yaml").stdout.startswith("ok: ")
    assert not list(tmp_path.iterdir())


def test_the_estimate_counts_the_rows():
    assert "about 100,000 rows" in run("check", CONFIGS / "continuous.yaml").stdout


@pytest.mark.parametrize(
    ("config", "finding"),
    [
        ({"env": moving("Unseeded")}, "not deterministic"),
        ({"env": moving("DisagreeingDrift")}, "step_batch disagrees with DisagreeingDrift.step"),
        ({"env": moving("Clock", fault="nan")}, "Clock.step returned NaN"),
        ({"env": user_env("Remembers")}, "state is kept from one episode to the next"),
        ({"env": user_env("Broken", result="short")}, "must return (state, reward, done)"),
        (
            {
                "env": "CartPole-v1",
                "targets": {"t": {"type": "python", "class": ref("policies:moody")}},
            },
            "the policy t is not deterministic",
        ),
    ],
)
def test_what_breaks_the_contract_is_named(tmp_path, config, finding):
    path = write_config(tmp_path / "c.yaml", episodes=100, **config)
    assert finding in run("check", path, code=1).stdout
