"""What an object of the user's holds: its generators, and the state that it keeps."""

import gc
import random
import site
import sys
import sysconfig
import types
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

LIBRARY_FOLDERS = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
)
OUR_FOLDER = str(Path(__file__).parents[1])

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_VALUES = (int, float, complex, str, bytes, np.generic, np.ndarray, types.NoneType)
_SEARCH_LIMIT = 5000  # objects; generators sit near the top, bulk data further down
_SAMPLE = 64  # items of a long container that show what kind it holds
# Members that Python puts into a class, some only when it is first inspected or pickled.
_PYTHONS_OWN = (
    *("__dict__", "__dataclass_fields__", "_abc_impl", "__slotnames__", "__static_attributes__"),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__firstlineno__"),
)

Part = tuple[Any, Any]  # a name or an index, and what is held under it


def global_generators() -> list[Any]:
    """NumPy's, Python's and, once it is imported, torch's."""
    found = [np.random.mtrand._rand, random._inst]
    return found + ([sys.modules["torch"].default_generator] if "torch" in sys.modules else [])


def is_generator(item: Any) -> bool:
    torch = sys.modules.get("torch")
    kinds = (*_GENERATORS, torch.Generator) if torch else _GENERATORS
    return issubclass(type(item), kinds) and not isinstance(item, random.SystemRandom)


def generator_state(generator: Any) -> Any:
    """A value that changes whenever the generator is drawn from."""
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.RandomState):
        state: Any = generator.get_state()
        return state[1].tobytes(), *state[2:]
    return generator.get_state().numpy().tobytes()


def named_generators(owner: Any) -> list[tuple[str, Any]]:
    """The generators that an object holds, at any depth, in a repeatable order, with names."""
    return [(name, item) for name, item in _walk(owner) if is_generator(item)]


def generators_in(owner: Any) -> list[Any]:
    return [generator for _, generator in named_generators(owner)]


def generator_states(owner: Any) -> dict[str, Any]:
    """The state of each generator that an object holds, by its attribute's name."""
    return {name: generator_state(item) for name, item in named_generators(owner)}


def snapshot(owner: Any) -> dict[str, Any]:
    """A short stand-in for each value that an object holds, by its attribute's name."""
    found: dict[str, Any] = {}
    repeats = Counter[str]()
    for name, item in _walk(owner, with_values=True):
        if name in found:  # a class's default, say, comes after the instance's own value
            repeats[name] += 1
            name = f"{name}'{repeats[name]}"
        if isinstance(item, np.ndarray):
            found[name] = xxhash.xxh3_64_digest(item.flat[:_SEARCH_LIMIT].tobytes())
        elif isinstance(item, str | bytes):
            found[name] = hash(item)
        elif isinstance(item, _VALUES):
            found[name] = item if item == item else "NaN"
        elif isinstance(item, dict | list | set | deque):
            found[name] = len(item)
        elif isinstance(item, Iterator):  # its position is hidden, so it may always have moved
            found[name] = object()
    return found


def changed_names(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    """The attributes in which two snapshots differ."""
    changed = (name for name in after if name not in before or before[name] != after[name])
    return list(dict.fromkeys(name.partition("'")[0] for name in changed))


def shared_code(owner: Any) -> list[Any]:
    """Its classes, whose snapshot shows what all instances share, with the globals they name."""
    return [
        item
        for _, item in _walk(owner)
        if (issubclass(type(item), type) and is_users_class(item))
        or (item is owner and type(item) is types.FunctionType)
    ]


def array_bytes(owner: Any) -> int:
    """The memory of the NumPy arrays that an object holds."""
    held = (item for _, item in _walk(owner, with_values=True))
    return sum(item.nbytes for item in held if isinstance(item, np.ndarray))


def _walk(owner: Any, with_values: bool = False) -> Iterator[tuple[str, Any]]:
    """Breadth first, attributes before all else. A generator's place picks its stream of noise."""
    plain, hidden = deque([("", owner)]), deque[tuple[str, Any]]()
    seen = {id(item): item for item in (owner, *global_generators())}
    room = {id(plain): _SEARCH_LIMIT, id(hidden): _SEARCH_LIMIT}
    while plain or hidden:
        source = plain or hidden
        name, item = source.popleft()
        yield name, item
        if is_generator(item) or issubclass(type(item), _VALUES):
            continue
        for queue, parts in ((source, _plain_parts(item)), (hidden, _hidden_parts(item))):
            for key, part in parts:
                is_value = issubclass(type(part), _VALUES) and not _holds_objects(part)
                if id(part) in seen or (is_value and not with_values):
                    continue
                if room[id(queue)] <= 0 and not is_generator(part):
                    continue
                room[id(queue)] -= 1
                if not is_value:
                    part = part.ravel().tolist() if _holds_objects(part) else part
                    seen[id(part)] = part
                queue.append((f"{name}.{key}".strip(".") if key != "" else name, part))


def _holds_objects(item: Any) -> bool:
    return type(item) is np.ndarray and item.dtype == object and item.size <= _SEARCH_LIMIT


def _items(keys: Iterable[Any], values: Iterable[Any]) -> Iterable[Part]:
    """A container's items. A long one that starts with plain values is taken to hold no more."""
    first = list(islice(values, _SAMPLE))
    is_data = all(issubclass(type(value), _VALUES) for value in first)
    return list(zip(keys, first if is_data else islice(values, _SEARCH_LIMIT), strict=False))


def _plain_parts(item: Any) -> Iterable[Part]:
    """Attributes, items, and what functions name."""
    kind = type(item)
    if issubclass(kind, dict):
        keys = (key if isinstance(key, str) and key.isidentifier() else "item" for key in item)
        if len(item) <= 1000:  # settings, among which anything may sit
            return list(zip(keys, dict.values(item), strict=False))
        return _items(keys, dict.values(item))
    if issubclass(kind, list | tuple | deque):
        return _items(range(_SEARCH_LIMIT), item)
    if kind is types.FunctionType:
        cells = zip(item.__code__.co_freevars, item.__closure__ or (), strict=True)
        filled = [(name, cell.cell_contents) for name, cell in cells if gc.get_referents(cell)]
        return filled + _globals_of([item])
    if issubclass(kind, types.ModuleType):
        names = vars(item) if _is_users(vars(item)) else {}
        return [(name, value) for name, value in names.items() if name[:2] != "__"]
    if issubclass(kind, type):
        return []
    members = [member for base in kind.__mro__ for member in vars(base).items()]
    return [
        *attributes_of(item).items(),
        *_globals_of(member for _, member in members),
        *((name, member) for name, member in members if isinstance(member, _GENERATORS)),
    ]


def attributes_of(item: Any) -> dict[str, Any]:
    if hasattr(type(item), "np_random") and hasattr(type(item), "sample"):
        item.np_random  # noqa: B018  (a space creates its generator on first use)
    try:
        attributes: dict[str, Any] = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return {}
    return attributes


def _hidden_parts(item: Any) -> Iterable[Part]:
    """Class attributes, defaults, and what only the garbage collector sees, such as slots."""
    kind = type(item)
    if kind in (dict, list, tuple, deque) or issubclass(kind, types.ModuleType | types.CodeType):
        return []
    if kind is types.FunctionType:
        if not _is_users(item.__globals__):
            return []
        held = (item.__defaults__, item.__kwdefaults__, vars(item))
        return [("", part) for part in held if part] + _globals_of([item], nested=True)
    if issubclass(kind, type):
        return [
            (name, member)
            for base in item.__mro__
            if is_users_class(base)
            for name, member in vars(base).items()
            if name not in _PYTHONS_OWN
        ]
    attributes = attributes_of(item)
    known = {id(attributes), *map(id, attributes.values())}
    others = [part for part in gc.get_referents(item) if id(part) not in known]
    # A running function refers to its module's and Python's own names.
    others = [part for part in others if not (type(part) is dict and "__name__" in part)]
    return [("", kind), *_items(range(_SEARCH_LIMIT), others)]


def _is_users(module_globals: dict[str, Any]) -> bool:
    file = module_globals.get("__file__") or ""
    is_script = module_globals.get("__name__") == "__main__"
    return is_script or (bool(file) and not file.startswith((*LIBRARY_FOLDERS, OUR_FOLDER)))


def is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return module is None or _is_users(vars(module))


def _names_in(code: types.CodeType, nested: bool) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts if nested else ():
        if isinstance(constant, types.CodeType):  # a comprehension, a lambda or an inner function
            yield from _names_in(constant, nested)


def _globals_of(members: Iterable[Any], nested: bool = False) -> list[Part]:
    """The generators that these functions name, and in the user's code all else that they name."""
    found = []
    for function in members:
        if type(function) is types.FunctionType:
            known, is_users = function.__globals__, _is_users(function.__globals__)
            found += [
                (name, known[name])
                for name in _names_in(function.__code__, nested)
                if name in known and (is_users or isinstance(known[name], _GENERATORS))
            ]
    return found
