"""The Numba decorators: one set of options, and a disk cache that cannot go stale.

Kernels never allocate and never use fastmath. Without it LLVM neither reorders nor fuses
floating-point operations, so the bits are the same on every CPU.
"""

import functools
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import numba
import numpy as np
import xxhash
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps
from numba.extending import intrinsic

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}


@functools.cache
def _compiled_sources_hash() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return xxhash.xxh3_128_hexdigest(b"".join(s for s in sources if b"numerics.jit import" in s))


def _constants(function: Any, seen: set[Any]) -> Iterator[Any]:
    """The global values that Numba freezes into a function and its callees, from any file."""
    seen.add(function)
    names, scope = function.__code__.co_names, function.__globals__
    used = [scope[name] for name in names if name in scope]
    modules = [vars(module) for module in used if isinstance(module, ModuleType)]
    for value in used + [module[name] for module in modules for name in names if name in module]:
        if isinstance(value, np.ndarray):
            yield value.tolist()
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield value
        elif numba.extending.is_jitted(value) and value.py_func not in seen:
            yield from _constants(value.py_func, seen)


class _CacheFiles:
    """One file for each compiled signature, sealed with what it was compiled from.

    Numba's own index is saved apart from the code that it lists, so after a failed write it points
    at older code. It also watches the kernel's own file only, and not those of its callees.
    """

    def __init__(self, stem: Path, function: Callable[..., Any]) -> None:
        self._stem, self._function = stem, function
        self._sources = _compiled_sources_hash()

    def _file(self, key: Any) -> Path:
        return Path(f"{self._stem}.{xxhash.xxh3_64_hexdigest(repr(key).encode())}.nbc")

    def _seal(self, content: bytes) -> bytes:
        origin = (numba.__version__, self._sources, list(_constants(self._function, set())))
        return xxhash.xxh3_128_digest(repr(origin).encode() + content)

    def load(self, key: Any) -> Any:
        stored = self._file(key).read_bytes()
        seal, content = stored[:16], stored[16:]
        if seal != self._seal(content):
            return None
        stored_key, code = pickle.loads(content)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        content, draft = dumps((key, code)), Path(f"{self._stem}.{uuid.uuid4().hex[:16]}.tmp")
        try:
            draft.write_bytes(self._seal(content) + content)
            draft.replace(self._file(key))
        finally:
            draft.unlink(missing_ok=True)


class _KernelCache(FunctionCache):
    """Whatever goes wrong with the cache costs a compile, never the run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CacheFiles(Path(self.cache_path, self._impl.filename_base), function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first loads the whole compiler, which takes longer than a small run.
        with suppress(Exception):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a loop over lanes. It runs without the GIL."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # raised when no cache folder is writable
        dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper for kernels. It is always inlined, so that their loops vectorise."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


@intrinsic  # type: ignore[untyped-decorator]
def polynomial(typing_context: Any, coefficients: Any, x: Any) -> Any:
    """A tuple of coefficients, highest power first, at x, by Estrin's scheme.

    It is written out as straight code: LLVM does not vectorise a loop that has a loop inside.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        terms = [builder.extract_value(arguments[0], k) for k in reversed(range(len(coefficients)))]
        power = arguments[1]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            unpaired = terms[-1:] if len(terms) % 2 else []
            terms = [builder.fadd(low, builder.fmul(high, power)) for low, high in pairs] + unpaired
            power = builder.fmul(power, power)
        return terms[0]

    return numba.float64(coefficients, numba.float64), emit
