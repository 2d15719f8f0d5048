"""Seeding the random generators that other people's code draws from."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from basicgym_cli.usercode.holdings import generator_state
from basicgym_cli.usercode.holdings import generators_in as generators_in
from basicgym_cli.usercode.holdings import global_generators as global_generators


def reseed(generators: Sequence[Any], words: Sequence[int]) -> None:
    """Give each generator a stream of its own, in place, from four 32-bit words."""
    a, b, c, d = words
    joined, backwards = a << 96 | b << 64 | c << 32 | d, d << 96 | c << 64 | b << 32 | a | 1
    stream: dict[str, int] = {}
    state: Any = {"bit_generator": "PCG64", "state": stream, "has_uint32": 0, "uinteger": 0}
    for index, generator in enumerate(generators):
        if isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            if type(bits) is np.random.PCG64:  # ten times as fast as building one
                stream["state"], stream["inc"] = joined ^ index, backwards ^ index << 96
                bits.state = state
            else:
                bits.state = type(bits)([a, b, c, d ^ index]).state
        elif isinstance(generator, np.random.RandomState):
            generator.seed([a, b, c, d ^ index])
        elif isinstance(generator, random.Random):
            generator.seed(joined ^ index)
        else:
            generator.manual_seed((joined ^ index) % 2**63)


def _state_of(generator: Any) -> Any:
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def global_fingerprints() -> list[Any]:
    """Values that change whenever the matching global generator is drawn from."""
    return list(map(generator_state, global_generators()))


@contextmanager
def keeping_globals() -> Iterator[None]:
    """Leave the caller's global generators as they were."""
    saved = [(generator, _state_of(generator)) for generator in global_generators()]
    try:
        yield
    finally:
        for generator, state in saved:
            if isinstance(generator, random.Random):
                generator.setstate(state)
            else:
                generator.set_state(state)


@contextmanager
def same_world() -> Iterator[None]:
    """Fix what an import or a constructor draws, so that every copy in every worker is the same."""
    entropy = vars(np.random.bit_generator)  # where an unseeded default_rng() gets its seed
    with keeping_globals():
        reseed(global_generators(), [0, 0, 0, 0])
        from_system, entropy["randbits"] = entropy["randbits"], random.Random(0).getrandbits
        try:
            yield
        finally:
            entropy["randbits"] = from_system
