"""`sample` on Python bases, and the distributions behind it."""

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import basicgym_cli as bg
from basicgym_cli.core.actions import Actions
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.distributions import restore
from basicgym_cli.policies.distributions.learned import (
    LearnedNormal,
    SquashedNormal,
    learned_family,
)
from support import returns
from trained import assert_log_pscores, greedy, rows_of, sample

ACTIONS = Actions(Box(-2, 3, (1,)))
BOUNDS = np.array([[-2.0], [3.0]])


def squashed(mean, std, lanes=1):
    return SquashedNormal(ACTIONS, np.full((1, lanes), mean), np.full((1, lanes), std), BOUNDS)


def python(function):
    return {"type": "python", "class": function}


def cell_widths(values):
    """Of the numbers within the bounds that round to each float32."""
    below, above = (np.nextafter(values, np.float32(to)).clip(-2, 3) for to in (-9, 9))
    return (above.astype(float) - below) / 2


@given(st.floats(-2, 2), st.floats(0.01, 3), st.floats(-2, 2))
def test_the_density_is_that_of_the_change_of_variables(mean, std, raw):
    action = np.float32([[0.5 + 2.5 * np.tanh(raw)]])
    unit = (action.astype(float) - 0.5) / 2.5
    expected = stats.norm.logpdf(np.arctanh(unit), mean, std) - np.log(2.5 * (1 - unit**2))
    np.testing.assert_allclose(squashed(mean, std).log_prob(action), expected[0], 1e-6, 1e-6)


@pytest.mark.parametrize(
    "distribution",
    [
        lambda n: squashed(8.0, 1.0, n),
        lambda n: squashed(-9.0, 0.5, n),
        lambda n: squashed(0.0, 7.0, n),
        lambda n: squashed(0.3, 1e-7, n),
        lambda n: LearnedNormal(ACTIONS, np.full((1, n), 1.0), np.full((1, n), 1e-7)),
    ],
)
def test_each_float32_is_drawn_as_often_as_its_pscore_says(distribution):
    lanes = 200_000
    action, pscore, _ = distribution(lanes).sample(Noise(0, np.arange(lanes)))
    assert (pscore > 0).all() and np.isfinite(pscore).all()
    values, first, counts = np.unique(action[0], return_index=True, return_counts=True)
    expected = lanes * pscore[first] * cell_widths(values)
    common = expected > 50
    assert expected[common].sum() > 0.2 * lanes
    deviations = (counts - expected)[common] / np.sqrt(expected[common])
    assert np.abs(deviations).max() < 4.5


def test_the_chances_of_all_float32_values_sum_to_one():
    values = (np.float32(3).view(np.int32) - np.arange(300_000, dtype=np.int32)).view(np.float32)
    total = squashed(7.0, 0.7, len(values)).prob(values[None]) @ cell_widths(values)
    assert total == pytest.approx(1, abs=1e-8)


def test_a_narrow_or_saturated_normal_always_has_a_pscore():
    mean, std = np.array([[0.1, 30, -400, 1e-3]]), np.array([[1e-12, 2e-9, 1, 3e6]])
    draw = SquashedNormal(ACTIONS, mean, std, BOUNDS).sample(Noise(0, np.arange(4)))
    chances = draw.pscore * cell_widths(draw.action[0])
    np.testing.assert_allclose(chances, [1, 1, 1, 0.5], atol=1e-4)
    assert squashed(0, 1).prob(np.float32([[3.1]])) == 0


@pytest.mark.parametrize(("mean", "std"), [(0.3, 0.01), (-1, 0.7), (2, 7.4), (9, 2)])
def test_moments_equal_integrals_after_a_round_trip(mean, std):
    plain = LearnedNormal(ACTIONS, np.array([[mean]]), np.array([[std]]))
    for original, squash, to_action in [
        (squashed(mean, std), tuple(BOUNDS), lambda raw: 0.5 + 2.5 * np.tanh(raw)),
        (plain, None, lambda raw: np.clip(raw, -2, 3)),
    ]:
        restored = restore(learned_family(ACTIONS, squash), ACTIONS, original.parameters())
        z = np.linspace(-9, 9, 200_001)
        for power, moment in enumerate(restored.moments(), 1):
            expected = integrate.trapezoid(
                to_action(mean + std * z) ** power * stats.norm.pdf(z), z
            )
            assert moment.item() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("std", [0.4, np.array([0.4]), None])
def test_a_python_base_returns_a_mean_and_a_std(make, std):
    base = python(lambda obs: (obs[:, 0], np.full(len(obs), 0.4) if std is None else std))
    rows = rows_of(make, "Pendulum-v1", sample(base), 2)
    assert_log_pscores(rows, stats.norm.logpdf(rows["action"][:, 0], rows["obs"][:, 0], 0.4))
    rows = rows_of(make, "Pendulum-v1", greedy({**base, "squash": True}), 2)
    np.testing.assert_allclose(rows["action"][:, 0], 2 * np.tanh(rows["obs"][:, 0]), atol=1e-6)


def test_a_python_bases_scores_are_logits(make):
    rows = rows_of(make, "CartPole-v1", sample(python(lambda obs: 5 * obs[:, 2:])))
    logs = special.log_softmax(5 * rows["obs"][:, 2:], axis=1)
    assert_log_pscores(rows, logs[range(len(logs)), rows["action"]])


def test_weights_are_unbiased_where_tanh_saturates(make):
    behavior = sample(python(lambda obs: (8 * obs[:, 1], 4.0)), squash=True)
    target = sample(python(lambda obs: (8 * obs[:, 1] + 2, 3.0)), squash=True)
    dataset = make("Pendulum-v1", 40_000, max_steps=2, behavior=behavior, targets={"t": target})
    rows, truth = dataset.to_numpy(), dataset.manifest["true_values"]["t"]
    assert (np.abs(rows["action"]) == 2).mean() > 0.1
    ratio = rows["pscore_t"] / rows["pscore"]
    assert ratio.mean() == pytest.approx(1, abs=0.01)
    weighted = ratio.reshape(-1, 2).prod(axis=1) * returns(rows)
    assert abs(weighted.mean() - truth["value"]) < 4 * stats.sem(weighted)


@pytest.mark.parametrize(
    ("env", "behavior", "message"),
    [
        ("Pendulum-v1", sample("expert"), "only a trained model"),
        ("Pendulum-v1", sample(python(lambda obs: obs[:, 0])), r"needs \(mean, std\)"),
        ("Pendulum-v1", sample(python(lambda obs: (obs[:, 0], 0.0))), "must be above 0"),
        ("Pendulum-v1", sample(python(lambda obs: (obs[:, 0], obs))), "shape"),
        ("CartPole-v1", sample(python(lambda obs: obs[:, :2]), squash=True), "needs continuous"),
    ],
)
def test_what_has_no_distribution_is_refused(make, env, behavior, message):
    with pytest.raises(bg.BasicGymError, match=message):
        make(env, behavior=behavior)


@pytest.mark.parametrize("squash", [False, True])
def test_the_estimators_value_it_as_a_target(make, squash):
    behavior = sample(python(lambda obs: (0 * obs[:, 0], 1.5)))
    target = sample(python(lambda obs: (obs[:, 1], 0.6 + 0.2 * obs[:, 0])), squash=squash)
    dataset = make("Pendulum-v1", 3000, max_steps=3, behavior=behavior, targets={"t": target})
    found = bg.evaluate(dataset, estimators=["pdis", "dr"])
    half_width = (found.ci_high - found.ci_low) / 2
    assert len(found) == 2
    assert ((found.estimate - found.true_value).abs() < 2 * half_width).all()
