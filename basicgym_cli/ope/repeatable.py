"""The settings under which models are fitted and estimates are computed."""

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController


@functools.cache
def _thread_pools(with_sklearn: bool) -> ThreadpoolController:
    """Finding them takes longer than a small dataset does. scikit-learn brings more."""
    return ThreadpoolController()


@contextmanager
def repeatable() -> Iterator[None]:
    """One thread per library, so that no sum's order depends on the number of cores.

    Enter it again after importing scikit-learn. Weights may overflow: that estimate is not finite.
    """
    with _thread_pools("sklearn" in sys.modules).limit(limits=1), np.errstate(all="ignore"):
        yield
