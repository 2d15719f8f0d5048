"""Each distribution type against SciPy, and against itself after a trip through its columns."""

import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Family
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.distributions import restore
from basicgym_cli.policies.distributions.categorical import confined

BOX = Actions(spaces.Box(-1, 1, (3,)))
CENTER = np.array([[-1], [0.25], [1]], np.float32)
LANES = 100_000


def around_center(name, sigma=None):
    family = Family(name, "all", ("center",), sigma and (sigma,) * 3)
    return restore(family, BOX, {"center": CENTER.repeat(LANES, axis=1)})


@pytest.mark.parametrize("sigma", [1e-3, 0.5, 20])
def test_a_truncated_normals_moments_and_log_density(sigma):
    center, ours = CENTER.astype(float), around_center("truncated_normal", sigma)
    law = stats.truncnorm((-1 - center) / sigma, (1 - center) / sigma, center, sigma)
    expected = [law.mean(), law.var() + law.mean() ** 2]
    np.testing.assert_allclose(np.array(ours.moments())[..., :1], expected, atol=1e-7)
    far = np.zeros((3, LANES), np.float32)  # where the density itself may underflow
    assert ours.log_prob(far)[0] == pytest.approx(law.logpdf(0).sum(), rel=1e-9)


@pytest.mark.parametrize("sigma", [1e-3, 0.5, 20])
def test_a_normals_moments_are_those_of_the_clipped_action(sigma):
    clipped = stats.norm(CENTER, sigma).ppf(np.linspace(0, 1, 200_001)[1::2]).clip(-1, 1)
    found = np.array(around_center("normal", sigma).moments())[..., 0]
    np.testing.assert_allclose(found, [clipped.mean(1), (clipped**2).mean(1)], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "sigma"), [("uniform", None), ("point", None), ("normal", 1), ("truncated_normal", 1)]
)
def test_samples_have_the_stated_moments(name, sigma):
    distribution = around_center(name, sigma)
    executed = BOX.clip(distribution.sample(Noise(0, np.arange(LANES))).action).astype(float)
    found = np.array(distribution.moments())[..., 0]
    np.testing.assert_allclose(found, [executed.mean(1), (executed**2).mean(1)], atol=0.01)


def test_confining_keeps_the_odds_of_the_legal_actions():
    mask = np.array([[1, 1, 0], [0, 1, 1], [0, 0, 1]], bool).T
    probs = confined(np.array([[0.25], [0.75], [0.0]]), mask).probs
    assert probs.T.tolist() == [[0.25, 0.75, 0], [0, 1, 0], [0, 0, 1]]
