"""A dataset as a sequence of episodes, against pandas' groups of the same rows."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basicgym_cli as bg
from basicgym_cli.dataset.checked_file import CheckedFile
from support import assert_same_rows, returns, user_env


@pytest.fixture(scope="module")
def poles(tmp_path_factory):
    config = {"env": "CartPole-v1", "episodes": 120, "output": {"rows_per_file": 600}}
    return bg.generate(config, tmp_path_factory.mktemp("episodes") / "poles", workers=1)


def numbers(dataset):
    return [episode.number for episode in dataset]


def test_iteration_and_indexing_give_each_episode(poles):
    groups = list(pd.read_parquet(poles.path).groupby("episode"))
    assert len(poles) == len(groups) == 120
    for (number, frame), episode in zip(groups, poles, strict=True):
        assert (episode.number, len(episode)) == (number, len(frame))
        np.testing.assert_array_equal(episode.obs, frame.filter(regex="^obs"))
        np.testing.assert_array_equal(episode["reward"], frame["reward"])
        assert_same_rows(dict(poles[number]), dict(episode))
    assert poles[-1].number == poles[np.int64(119)].number == 119
    assert dict(poles[0]).keys() == poles.to_numpy().keys()


def test_a_loop_over_indices_reads_no_file_twice(poles, monkeypatch):
    dataset, opened, real = bg.load(poles.path), [], CheckedFile.open
    monkeypatch.setattr(CheckedFile, "open", lambda *a: opened.append(a) or real(*a))
    assert sum(len(dataset[i]) for i in np.random.default_rng(0).permutation(120)) > 1200
    assert len(opened) <= 3 * len(poles.manifest["files"])  # two footers and the rows


def test_changing_an_episode_changes_no_later_read(poles):
    poles[3].reward[:] = 9
    assert (poles[3].reward == 1).all()


@given(st.lists(st.booleans(), min_size=120, max_size=120), st.slices(120))
def test_masks_and_slices_go_by_position(poles, mask, part):
    poles[0]  # a selection must not get the rows that this keeps
    chosen, expected = poles[mask], np.flatnonzero(mask)
    assert list(poles.select(pd.Series(mask)).episode_numbers) == list(expected)
    assert numbers(chosen[part]) == sorted(expected[part])
    if len(expected):
        assert (chosen[0].number, numbers(chosen[[-1]])) == (expected[0], [expected[-1]])


def test_returns_select_the_good_episodes(poles):
    np.testing.assert_allclose(poles.returns(0.9), returns(poles.to_numpy(), 0.9))
    good = poles[poles.returns() > 25]
    assert numbers(good) == [e.number for e in poles if e.reward.sum() > 25]
    assert len(poles[:0].returns()) == 0


def test_a_split_is_of_whole_episodes_and_repeats(poles):
    train, held_out = poles.split(0.8, seed=0)
    assert (len(train), len(held_out)) == (96, 24)
    assert sorted(numbers(train) + numbers(held_out)) == list(range(120))
    assert numbers(poles.split(0.8)[1]) == numbers(held_out) != numbers(poles.split(0.8, 1)[1])
    assert sorted(n for part in held_out.split(0.5) for n in numbers(part)) == numbers(held_out)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d: d[120], IndexError, "no position 120"),
        (lambda d: d[[0, -121]], IndexError, "no position -121"),
        (lambda d: d["obs"], bg.UsageError, "to_numpy"),
        (lambda d: d[1.5], bg.UsageError, "whole numbers"),
        (lambda d: d[d.to_numpy()["terminated"]], bg.UsageError, "each of the 120 episodes"),
        (lambda d: d[0].rewards, AttributeError, "Did you mean 'reward'"),
        (lambda d: d.split(80), bg.UsageError, "between 0 and 1"),
        (lambda d: d[:2].split(0.9), bg.UsageError, "empty"),
        (lambda d: d.normalized_score(1), bg.UsageError, "references: true"),
    ],
)
def test_mistakes_are_named(poles, call, error, words):
    with pytest.raises(error, match=words):
        call(poles)


def test_episodes_and_selections_can_be_pickled(poles):
    part = poles[10:20]
    episode = part[2]
    assert_same_rows(dict(pickle.loads(pickle.dumps(episode))), dict(episode))
    assert_same_rows(dict(pickle.loads(pickle.dumps(part))[2]), dict(episode))


def test_info_and_images_come_with_an_episode(make):
    walk, pictures = make(user_env("Walk"), 20, record=["info"]), make(user_env("Sampler"), 5)
    for dataset in (walk, pictures):
        for name, values in dataset.to_numpy().items():
            np.testing.assert_equal([row for e in dataset for row in e[name]], list(values))
            np.testing.assert_equal(list(dataset[0][name]), list(values[: len(dataset[0])]))


def test_a_score_is_on_the_scale_of_the_references(make):
    dataset = make("Graph-v0", references=True)
    low, high = (dataset.manifest["references"][end]["value"] for end in ("low", "high"))
    assert dataset.normalized_score(high) == pytest.approx(100)
    np.testing.assert_allclose(dataset.normalized_score([low, (low + high) / 2]), [0, 50])


def test_images_of_release_0_1_0_open_whole():
    dataset = bg.load(Path(__file__).parents[1] / "stored/format-1-images")
    rows, steps = dataset.to_numpy(), np.array([0, 1, 2, 0, 1, 2])[:, None]
    np.testing.assert_array_equal(
        rows["obs_image"], (np.arange(36) + 10 * steps).reshape(6, 3, 4, 3)
    )
    np.testing.assert_array_equal(rows["next_obs_grid"].reshape(6, 4), np.arange(4) / 4 + steps + 1)
    tensors = dataset.to_arrow()["obs_image"].combine_chunks()
    np.testing.assert_array_equal(tensors.to_numpy_ndarray(), rows["obs_image"])
    assert bg.verify(dataset).ok


def test_arrow_gets_an_image_with_its_shape(make):
    dataset = make(user_env("Sampler"), 5)
    tensors = dataset.to_arrow()["obs_image"].combine_chunks()
    np.testing.assert_array_equal(tensors.to_numpy_ndarray(), dataset.to_numpy()["obs_image"])
    assert dataset[:0].to_arrow().schema == dataset.to_arrow().schema
