"""`transitions`, references and solved scores."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import basicgym_cli as bg
from basicgym_cli.planning import plan
from basicgym_cli.planning.scores import Score, noise_for
from support import CONFIGS, EPSILON, ref, returns, run, user_env

NUMBERS = itertools.count()


def sized(env, transitions, workers=1, **config):
    config |= {"env": env, "transitions": transitions}
    return bg.generate(config, f"sized-{next(NUMBERS)}", workers=workers)


def assert_fewest_episodes(make, dataset, transitions, env, **config):
    episode = dataset.to_numpy(["episode"])["episode"]
    assert (episode < episode[-1]).sum() < transitions <= len(episode)
    assert dataset.manifest["digest"] == make(env, dataset.n_episodes, **config).manifest["digest"]


@settings(max_examples=30)
@given(
    st.sampled_from(["CartPole-v1", "BasicEnv", "Sepsis-v0"]),
    st.integers(1, 30_000),
    st.integers(200, 9000),
)
def test_transitions_gives_the_fewest_whole_episodes(make, env, transitions, rows_per_file):
    dataset = sized(env, transitions, 2, output={"rows_per_file": rows_per_file})
    assert_fewest_episodes(make, dataset, transitions, env)


@pytest.mark.parametrize("guess", [100, 10**5])
def test_a_bad_estimate_of_the_count_changes_nothing(make, monkeypatch, guess):
    monkeypatch.setattr(plan, "expected_episodes", lambda *_: guess)
    dataset = sized("CartPole-v1", 20_000, output={"rows_per_file": 3000})
    assert_fewest_episodes(make, dataset, 20_000, "CartPole-v1")
    assert bg.load(dataset.path).to_numpy()["step"].size == dataset.manifest["rows"]
    run("verify", dataset.path)


def test_transitions_on_the_users_env_with_info_stay_up_to_date(make):
    env, config = user_env("Walk"), {"record": ["info"], "output": {"rows_per_file": 400}}
    dataset = sized(env, 3000, **config)
    assert_fewest_episodes(make, dataset, 3000, env, **config)
    again = bg.generate({"env": env, "transitions": 3000, **config}, dataset.path)
    assert again.manifest == dataset.manifest


def test_scores_are_of_undiscounted_returns_between_the_references(make):
    dataset = make("Graph-v0", 500, gamma=0.5, behavior=EPSILON, references=True)
    assert dataset.manifest["references"] == {
        "low": {"value": 0, "stderr": 0},
        "high": {"value": 4, "stderr": 0},
    }
    assert dataset.manifest["summary"]["score"] == pytest.approx(
        25 * returns(dataset.to_numpy()).mean()
    )
    worst = {"type": "categorical", "probs": [0, 1]}
    assert make("Graph-v0", references={"low": worst}).manifest["references"]["low"]["value"] == -4


@pytest.mark.parametrize("score", [0, 30, 72.5, 100])
def test_epsilon_on_graph_is_solved_to_its_closed_form(make, score):
    policy = {"type": "epsilon_greedy", "score": score}
    manifest = make("Graph-v0", behavior=policy, targets={"t": policy}).manifest
    assert manifest["solved"]["behavior"]["epsilon"] == pytest.approx(1 - score / 100, abs=0.0025)
    assert manifest["true_values"]["t"]["value"] == pytest.approx(score / 25, abs=0.01)
    assert manifest["config"]["behavior"]["score"] == score


@pytest.mark.parametrize(
    ("env", "kind"),
    [("CartPole-v0", "softmax"), ("BasicEnv", "gaussian"), ("Pendulum-v1", "noisy")],
)
def test_a_solved_policy_logs_its_score_and_replays(make, env, kind):
    dataset = make(env, 6000, behavior={"type": kind, "score": 60})
    assert dataset.manifest["summary"]["score"] == pytest.approx(60, abs=2)
    plain = make(env, 6000, behavior=dataset.manifest["solved"]["behavior"])
    assert plain.manifest["digest"] == dataset.manifest["digest"]
    assert plain.manifest["families"] == dataset.manifest["families"]


def test_scores_need_not_fall_with_the_noise():
    noise = noise_for(80, lambda noise: Score(100 * np.sin(np.pi * noise), 0))
    assert noise == pytest.approx(np.arcsin(0.8) / np.pi, abs=0.002)
    with pytest.raises(bg.ConfigError, match=r"jump from 100.0 to 0.0"):
        noise_for(50, lambda noise: Score(100.0 * (noise < 0.3), 0))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"behavior": {"type": "noisy", "score": 120}}, "behavior.score: .*from 0.0 to 100.0"),
        ({"behavior": {**EPSILON, "score": 50}}, "not both"),
        ({"behavior": "epsilon_greedy"}, "behavior.epsilon: this key is required"),
        ({"references": {"low": "expert", "high": "uniform"}}, "not clearly above"),
        ({"references": {"low": {"type": "noisy", "score": 5}}}, "references.low: .*cannot have"),
        ({"references": True, "env": "Blackjack-v1"}, "no expert.*set `references"),
        ({"transitions": 5}, "not both"),
    ],
)
def test_what_cannot_be_scored_is_refused(make, tmp_path, config, message):
    with pytest.raises(bg.ConfigError, match=message):
        make(**{"env": "Graph-v0"} | config)
    assert not list(tmp_path.iterdir())


def test_a_reference_is_checked_like_any_policy(make):
    high = {"type": "python", "class": ref("policies:moody")}
    with pytest.raises(bg.UserCodeError, match="moody"):
        make("CartPole-v1", references={"high": high})


def test_the_tiers_have_their_scores_and_replay_from_their_manifests():
    suite = bg.generate(CONFIGS / "tiers.yaml", set={"env": "Gridworld-v0"})
    scores = {d.swept["variant"]: d.manifest["summary"]["score"] for d in suite}
    wanted = {
        "random": 0,
        "medium": 50,
        "expert": 100,
        "medium-expert": 74.5,
        "medium-replay": 23.75,
    }
    assert scores == pytest.approx(wanted, abs=1.5)
    assert min(dataset.manifest["rows"] for dataset in suite) >= 10**6
    run("verify", suite.path, "--replay")
