"""The elementary functions and the noise, against SciPy and published values."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from basicgym_cli.numerics import noise, portable
from basicgym_cli.numerics.linalg import Affine
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.ope.intervals import t_quantile

RNG = np.random.default_rng(0)


def compiled(function):
    return np.vectorize(numba.njit(lambda x: function(x)))


@pytest.mark.parametrize(
    ("ours", "reference", "points", "tolerance"),
    [
        (portable.exp, np.exp, RNG.uniform(-700, 700, 5000), 1e-15),
        (portable.log, np.log, np.exp(RNG.uniform(-700, 700, 5000)), 1e-15),
        (portable.log, np.log, RNG.uniform(0.5, 2, 5000), 1e-15),
        (portable.erf, special.erf, RNG.uniform(-8, 8, 5000), 5e-15),
        (portable.erf, special.erf, 10 ** RNG.uniform(-30, 0, 5000), 5e-15),
        (portable.tanh, np.tanh, RNG.uniform(-25, 25, 5000), 1e-10),
        (portable.tanh, np.tanh, 10 ** RNG.uniform(-12, 0, 5000), 1e-10),
        (portable.normal_tail, stats.norm.sf, RNG.uniform(-10, 37, 5000), 1e-11),
        (portable.erfinv, special.erfinv, RNG.uniform(-1, 1, 5000), 1e-9),
        (portable.erfinv, special.erfinv, 1 - 10 ** RNG.uniform(-15, 0, 5000), 1e-9),
    ],
)
def test_relative_error(ours, reference, points, tolerance):
    np.testing.assert_allclose(compiled(ours)(points), reference(points), rtol=tolerance)


def test_exp_reaches_zero_and_infinity():
    with np.errstate(all="ignore"):
        found = compiled(portable.exp)([-np.inf, -800.0, 0.0, 800.0])
    assert found.tolist() == [0, 0, 1, np.inf]


def test_sine_and_cosine():
    x = RNG.uniform(-1000, 1000, 5000)
    np.testing.assert_allclose(compiled(portable.sincos)(x), [np.sin(x), np.cos(x)], 0, 1e-15)


def test_philox_gives_the_published_answers():
    block = numba.njit(lambda *words: noise._philox(*words))
    assert block(0, 0, 0, 0, 0) == (0x6627E8D5E169C58D, 0xBC57AC4C9B00DBD8)
    digits_of_pi = (0x299F31D0A4093822, 0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344)
    assert block(*digits_of_pi) == (0xD16CFE0994FDCCEB, 0x5001E42024126EA1)


def test_noise_has_its_distribution_and_no_correlation():
    source = Noise(3, np.arange(50_000))
    uniform, normal = source.uniform(noise.ACTION, 3), source.normal(noise.REWARD, 3)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 1e-3
    assert stats.kstest(normal.ravel(), "norm").pvalue > 1e-3
    assert np.abs(np.corrcoef([*uniform, *normal]) - np.eye(6)).max() < 0.02


def test_seeds_streams_episodes_and_steps_share_no_draw():
    draws = []
    for seed in (None, 0, 1, 2**32):
        source = Noise(seed, np.arange(200))
        for source.step in range(5):
            draws += [source.uniform(stream, 4) for stream in range(9)]
    assert len(np.unique(draws)) == np.size(draws)


@given(st.integers(1, 70), st.integers(1, 300), st.integers(1, 600))
def test_affine_is_a_matrix_product_in_any_grouping(rows, size, lanes):
    rng = np.random.default_rng(lanes)
    weights, bias, x = (rng.normal(size=shape) for shape in [(rows, size), rows, (size, lanes)])
    affine = Affine(weights, bias)
    product = affine(x)
    np.testing.assert_allclose(product, weights @ x + bias[:, None], atol=1e-11)
    np.testing.assert_array_equal(affine(x[:, -1:].copy()), product[:, -1:])
    np.testing.assert_array_equal(affine.argmax(x), product.argmax(axis=0))


@given(st.integers(1, 500), st.integers(1, 3), st.integers(1, 300), st.booleans())
def test_argmax_skips_no_winner_and_breaks_ties_low(rows, size, lanes, has_bias):
    rng = np.random.default_rng(rows)
    weights, bias, x = (
        rng.normal(0, 2, shape).round() for shape in [(rows, size), rows, (size, lanes)]
    )
    expected = (weights @ x + has_bias * bias[:, None]).argmax(axis=0)
    np.testing.assert_array_equal(Affine(weights, has_bias * bias).argmax(x), expected)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 5, 9, 30, 1000])
def test_student_quantile(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), abs=1e-3)
