"""Seeing, and changing, the seeds that other people's code passes to generators."""

import operator
import random
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

_SHIFT = 0x5BD1E995  # keeps a 32-bit seed within 32 bits


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def watching_seeds(change: Collection[int] = (), spare: int = 0) -> Iterator[list[int]]:
    """Gives a list that collects each whole-number seed. Those in `change` become other ones,
    unless they are among the first `spare` in that list.

    No library reports its seeding, so this wraps the functions through which all seeds pass,
    under whatever name the user's code has imported the generator.
    """
    seeds: list[int] = []
    inside = False

    def watched(function: Callable[..., Any], position: int = 0) -> Callable[..., Any]:
        def call(*args: Any, **keywords: Any) -> Any:
            nonlocal inside
            given, was_inside = list(args), inside
            seed = given[position] if len(given) > position else None
            # Longer ones are entropy, or come from `reseed`. So do the parts of a list.
            if isinstance(seed, int | np.integer) and 0 <= seed < 2**64 and not inside:
                if seed in change and len(seeds) >= spare:
                    given[position] = int(seed) ^ _SHIFT
                seeds.append(int(seed))
            inside = True
            try:
                return function(*given, **keywords)
            finally:
                inside = was_inside

        return call

    def index(seed: Any) -> int:
        """RandomState only tests its seed with this. Taken for an array, it gives other noise."""
        if watched(operator.index)(seed) != seed:
            raise TypeError
        return operator.index(seed)

    modern, legacy = (sys.modules[f"numpy.random.{name}"] for name in ("bit_generator", "_mt19937"))
    patches = [
        (modern, "_coerce_to_uint32_array", watched(modern._coerce_to_uint32_array)),
        (legacy, "operator", SimpleNamespace(index=index)),
        (legacy, "np", SimpleNamespace(**{**vars(np), "asarray": np.atleast_1d})),
        (random.Random, "seed", watched(random.Random.seed, position=1)),
        (random, "seed", watched(random.seed)),
    ]
    if torch := sys.modules.get("torch"):
        patches.append((torch, "manual_seed", watched(torch.manual_seed)))
    with ExitStack() as stack:
        for patch in patches:
            stack.enter_context(_replaced(*patch))
        yield seeds
