"""Finding generators wherever code keeps them, and seeing the seeds that it chooses."""

import functools
import random
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from numpy.random import RandomState, default_rng
from scipy import stats

from basicgym_cli.usercode import holdings, places
from basicgym_cli.usercode.own_seeds import watching_seeds


class Slotted:
    __slots__ = ("rng",)

    def __init__(self, rng):
        self.rng = rng


def stream(rng):
    while True:
        yield rng.random()


def frozen(rng):
    distribution = stats.norm()
    distribution.random_state = rng
    return distribution


PLACES = {
    "slot": Slotted,
    "bound method": lambda rng: rng.normal,
    "partial": lambda rng: functools.partial(rng.normal, 0, 1),
    "closure": lambda rng: lambda: rng.normal(),
    "default": lambda rng: lambda own=rng: own.normal(),
    "deque": lambda rng: deque([rng]),
    "set": lambda rng: {rng},
    "object array": lambda rng: np.array([Slotted(rng)]),
    "running function": stream,
    "class attribute": lambda rng: type("Holder", (), {"dice": Slotted(rng)})(),
    "scipy": frozen,
    "after bulk data": lambda rng: [[{"a": [i]} for i in range(9000)], Slotted(Slotted(rng))],
}


@pytest.mark.parametrize("place", PLACES)
def test_a_generator_is_found(place):
    rng = default_rng()
    assert rng in holdings.generators_in(SimpleNamespace(held=PLACES[place](rng)))


def test_numpy_integers_are_data_like_plain_ones(monkeypatch):
    visited, parts = [], holdings._plain_parts
    monkeypatch.setattr(holdings, "_plain_parts", lambda item: visited.append(item) or parts(item))
    counts = []
    for numbers in (list(range(5000)), list(np.arange(5000))):
        visited.clear()
        holdings.generators_in(SimpleNamespace(ids=numbers))
        counts.append(len(visited))
    assert counts[0] == counts[1] < 10


def test_a_snapshot_names_what_changed():
    owner = SimpleNamespace(inner=SimpleNamespace(count=0, mean=np.zeros(2)), log=[], fixed=np.nan)
    before = holdings.snapshot(owner)
    owner.inner.count, owner.inner.mean[1] = 1, 0.5
    owner.log.append(None)
    after = holdings.snapshot(owner)
    assert {name for name in before if before[name] != after[name]} == {
        *("inner.count", "inner.mean", "log")
    }


@pytest.mark.parametrize(
    "draw",
    [
        lambda: default_rng(7).random(),
        lambda: RandomState(7).rand(),
        lambda: np.random.Generator(np.random.Philox(np.int64(7))).random(),
        lambda: np.random.seed(7) or np.random.rand(),
        lambda: random.Random(7).random(),
        lambda: random.seed(7) or random.random(),
    ],
)
def test_a_seed_is_seen_and_can_be_changed(draw):
    plain = draw()
    with watching_seeds() as seeds:
        assert draw() == plain
    assert seeds == [7]
    with watching_seeds(change=[7]):
        assert draw() != plain
    assert draw() == plain


@pytest.mark.parametrize("place", PLACES)
def test_objects_built_alike_give_the_generators_that_a_search_does(place):
    def build():
        space = spaces.Dict(a=spaces.Discrete(2))
        spaced = spaces.Tuple([spaces.Discrete(3), space])
        return SimpleNamespace(held=PLACES[place](np.random.default_rng()), space=spaced)

    with places.built_alike():
        for owner in [build() for _ in range(3)]:
            found = places.generators_of(owner, "kind")
            assert len(found) >= 2
            assert found == holdings.generators_in(owner)
