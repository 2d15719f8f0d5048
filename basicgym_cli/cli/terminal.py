"""Printing. Results go to stdout, and nothing else can."""

import functools
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TextIO

from basicgym_cli.core.progress import Advance, Meter, Progress, terminal_bar
from basicgym_cli.core.wording import without_home

_LINE_SECONDS = 5


@functools.cache
def reserve_stdout() -> TextIO:
    """Keep the real stdout for results. What libraries, C code and workers print goes to stderr."""
    results = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return results


def printable(text: object) -> str:
    """Names and labels come from files; they must not steer the terminal."""
    return re.sub(
        r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]",
        lambda m: repr(m[0])[1:-1],
        str(text),
    )


def show(text: str) -> None:
    print(printable(text), file=reserve_stdout(), flush=True)


def show_json(value: Any) -> None:
    show(json.dumps(value, indent=2, allow_nan=False))


def tell(text: str) -> None:
    print(printable(without_home(text)), file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(cell).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells)


class TerminalProgress(Progress):
    """A bar on a terminal; elsewhere a plain line every few seconds."""

    def note(self, message: str) -> None:
        tell(message)

    def warn(self, message: str) -> None:
        tell(f"warning: {message}")

    @contextmanager
    def stage(self, steps: float) -> Iterator[Advance]:
        meter, due = Meter(steps), float(_LINE_SECONDS)

        def print_line() -> None:
            nonlocal due
            if meter.seconds > due:
                due = meter.seconds + _LINE_SECONDS
                tell(str(meter))

        def advance(amount: float) -> None:
            meter.done += amount
            draw()

        if not sys.stderr.isatty():
            tell(f"about {steps:,.0f} steps to go")
        with terminal_bar(meter) if sys.stderr.isatty() else nullcontext(print_line) as draw:
            yield advance
