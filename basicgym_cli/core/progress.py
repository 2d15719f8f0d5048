"""How a long job reports. This base class shows warnings only."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    def note(self, message: str) -> None:
        """A line for the user."""

    def warn(self, message: str) -> None:
        warnings.warn(message, stacklevel=1)

    @contextmanager
    def stage(self, steps: float) -> Iterator[Callable[[float], None]]:
        """Gives a function to call with each amount of finished steps."""
        yield lambda done: None
