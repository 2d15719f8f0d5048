"""Seeding the random generators that other people's code draws from."""

import random
import sys
import sysconfig
import types
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[1]))
_SEARCH_LIMIT = 5000  # objects; generators sit near the top, bulk data further down


def _joined(words: Sequence[int]) -> int:
    return words[0] << 96 | words[1] << 64 | words[2] << 32 | words[3]


def reseed(generators: Sequence[Any], words: Sequence[int]) -> None:
    """Give each generator a stream of its own, in place, from four 32-bit words."""
    for index, generator in enumerate(generators):
        own = [*words[:3], words[3] ^ index]
        if isinstance(generator, np.random.Generator):
            bits = generator.bit_generator
            if type(bits) is np.random.PCG64:  # ten times as fast as building one
                state: Any = {"state": _joined(own), "inc": _joined(own[::-1]) | 1}
                bits.state = {
                    "bit_generator": "PCG64",
                    "state": state,
                    "has_uint32": 0,
                    "uinteger": 0,
                }
            else:
                bits.state = type(bits)(own).state
        elif isinstance(generator, np.random.RandomState):
            generator.seed(own)
        elif isinstance(generator, random.Random):
            generator.seed(_joined(own))
        else:
            generator.manual_seed(_joined(own) % 2**63)


def _state_of(generator: Any) -> Any:
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def global_generators() -> list[Any]:
    """NumPy's, Python's and, once it is imported, torch's."""
    found = [np.random.mtrand._rand, random._inst]
    return found + ([sys.modules["torch"].default_generator] if "torch" in sys.modules else [])


def global_fingerprints() -> list[Any]:
    """Values that change whenever the matching global generator is drawn from."""
    numpy, python, *torch = map(_state_of, global_generators())
    return [(numpy[1].tobytes(), *numpy[2:]), python, *(state.numpy().tobytes() for state in torch)]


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


def generators_in(owner: Any) -> list[Any]:
    """The generators that an object holds, at any depth, in a repeatable order."""
    torch = sys.modules.get("torch")
    kinds = (*_GENERATORS, torch.Generator) if torch else _GENERATORS
    found, queue = [], [owner]
    seen = {id(owner), *map(id, global_generators())}
    for item in queue:
        if isinstance(item, kinds):
            found.append(item)
            continue
        for part in _parts_of(item):
            if id(part) not in seen and len(queue) < _SEARCH_LIMIT:
                seen.add(id(part))
                queue.append(part)
    return [generator for generator in found if not isinstance(generator, random.SystemRandom)]


def _parts_of(item: Any) -> list[Any]:
    if isinstance(item, dict):
        parts = list(item.values())
    elif isinstance(item, list | tuple):
        parts = list(item[:_SEARCH_LIMIT])
    elif isinstance(item, types.FunctionType):
        cells = [cell.cell_contents for cell in item.__closure__ or () if cell != types.CellType()]
        parts = cells + _globals_of([item])
    elif isinstance(item, types.ModuleType):
        parts = [v for k, v in vars(item).items() if k[:2] != "__"] if _is_users(vars(item)) else []
    elif isinstance(item, type):
        return []
    else:
        if hasattr(type(item), "np_random") and hasattr(type(item), "sample"):
            item.np_random  # noqa: B018  (a space creates its generator on first use)
        members = [member for kind in type(item).__mro__ for member in vars(kind).values()]
        parts = [*getattr(item, "__dict__", {}).values(), *_globals_of(members)]
        parts += [member for member in members if isinstance(member, _GENERATORS)]
    return [part for part in parts if not isinstance(part, int | float | str | np.ndarray | None)]


def _is_users(module_globals: dict[str, Any]) -> bool:
    file = module_globals.get("__file__") or ""
    is_script = module_globals.get("__name__") == "__main__"
    return is_script or (bool(file) and not file.startswith(_LIBRARIES))


def _globals_of(members: list[Any]) -> list[Any]:
    """The generators that these functions name, and in the user's code all else that they name."""
    return [
        value
        for function in members
        if isinstance(function, types.FunctionType)
        for value in map(function.__globals__.get, function.__code__.co_names)
        if isinstance(value, _GENERATORS) or _is_users(function.__globals__)
    ]
