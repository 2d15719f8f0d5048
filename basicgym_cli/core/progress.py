"""How a long job reports."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from basicgym_cli.core.wording import for_caller

Advance = Callable[[float], None]  # takes each amount of finished steps


class Progress:
    """This base class shows warnings only."""

    def note(self, message: str) -> None:
        """A line for the user."""

    def warn(self, message: str) -> None:
        warnings.warn(for_caller(message), stacklevel=1)

    @contextmanager
    def stage(self, steps: float) -> Iterator[Advance]:
        """Gives a function to call with each amount of finished steps."""
        yield lambda done: None


class Meter:
    """How far a stage has come."""

    def __init__(self, steps: float) -> None:
        self.steps, self.done, self._started = steps, 0.0, time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def __str__(self) -> str:
        if not self.done:
            return "starting"
        rate = self.done / max(self.seconds, 1e-9)
        left = max(self.steps - self.done, 0) / rate
        return f"{min(self.done / self.steps, 1):4.0%}  {rate:,.0f} steps/s  {left:,.0f} s left"


Draw = Callable[[], None]


@contextmanager
def terminal_bar(meter: Meter) -> Iterator[Draw]:
    """A bar that is gone at the end."""
    from rich import console, progress

    columns = (progress.SpinnerColumn(), progress.BarColumn(30), "{task.description}")
    with progress.Progress(
        *columns, console=console.Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(str(meter), total=meter.steps)
        yield lambda: bar.update(task, completed=meter.done, description=str(meter))


@contextmanager
def _notebook_line(meter: Meter) -> Iterator[Draw]:
    """A line that is written over, which needs no widget."""

    def write(text: str) -> None:
        print(f"\r{text:<60}", end="", flush=True)

    try:
        yield lambda: write(str(meter))
    finally:
        write("")
        print(end="\r", flush=True)


def _display() -> Callable[[Meter], AbstractContextManager[Draw]] | None:
    if "ipykernel" in sys.modules:
        return _notebook_line
    return terminal_bar if sys.stderr and sys.stderr.isatty() else None


class VisibleProgress(Progress):
    """For calls from Python: shown in a terminal or a notebook, once a stage proves to be long."""

    quiet_seconds, redraw_seconds = 0.5, 0.1

    def note(self, message: str) -> None:
        if _display():
            print(for_caller(message), file=sys.stderr)

    @contextmanager
    def stage(self, steps: float) -> Iterator[Advance]:
        meter, display, due = Meter(steps), _display(), self.quiet_seconds
        draw: Draw | None = None

        def advance(amount: float) -> None:
            nonlocal draw, due
            meter.done += amount
            if display and meter.seconds >= due:
                draw = draw or shown.enter_context(display(meter))
                due = meter.seconds + self.redraw_seconds
                draw()

        with ExitStack() as shown:
            yield advance
