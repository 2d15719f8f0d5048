"""Small matplotlib figures as data URIs."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

BLUE, RED = "#2563a8", "#c8402f"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name stays a $
    "text.usetex": False,
    "svg.fonttype": "none",  # the browser draws the text, so any script shows
    "svg.hashsalt": "basicgym",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


class Picture(NamedTuple):
    title: str
    caption: str
    uri: str


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float = 3.0) -> Figure:
    """About as wide as a phone, so that its text keeps its size there."""
    return Figure((4.2, height), layout="constrained")


def label(text: object, most: int = 24) -> str:
    shown = "".join(c if c.isprintable() else "?" for c in str(text))
    return shown if len(shown) <= most else shown[: most - 1] + "…"


def picture(figure: Figure, title: str, caption: str) -> Picture:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return Picture(
        title, caption, "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    )
