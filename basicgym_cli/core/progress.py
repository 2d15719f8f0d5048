"""How a long job reports. This base class stays silent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    def note(self, message: str) -> None:
        """A line for the user."""

    @contextmanager
    def stage(self, steps: float) -> Iterator[Callable[[float], None]]:
        """Gives a function to call with each amount of finished steps."""
        yield lambda done: None
