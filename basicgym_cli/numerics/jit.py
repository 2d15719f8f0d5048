"""The Numba decorators: one set of options, and a disk cache that cannot go stale.

Kernels never allocate and never use fastmath. Without it LLVM neither reorders nor fuses
floating-point operations, so the bits are the same on every CPU.
"""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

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


class _KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba stamps the kernel's own file only, and would miss an edit to a callee elsewhere.
        self._cache_file._source_stamp = _compiled_sources_hash()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base class first loads the whole compiler, which takes longer than a small run.
        return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk costs a compile next time, not this run
            super().save_overload(sig, data)


def kernel(function: F) -> F:
    """Compile a loop over lanes. It runs without the GIL."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # raised when no cache folder is writable
        dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


def inlined(function: F) -> F:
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
