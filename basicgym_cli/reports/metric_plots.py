"""Pictures of a suite's errors and coverage. Seeds make the bands, and are never an axis."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from basicgym_cli.dataset.tables import brief
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.metrics import Z_95, Rows, accuracy, scorable
from basicgym_cli.ope.records import Accuracy, grouped
from basicgym_cli.reports.drawing import BLUE, RED, Picture, label, new_figure, picture

_PLAIN = FuncFormatter(lambda value, _: f"{value:g}")  # a log axis would use math text
MOST_TARGETS = 12
_MOST_PANELS = 4  # per target and key; with more values of the other keys, they are pooled


def _rmse_bands(found: Sequence[Accuracy]) -> tuple[Array, Array, Array]:
    """The RMSE and a 95% band, which is symmetric in its logarithm and so stays above 0."""
    rmse, stderr = np.array([(one.rmse, one.rmse_stderr) for one in found], float).T
    with np.errstate(all="ignore"):
        factor = np.exp(np.minimum(Z_95 * np.nan_to_num(stderr / rmse), 3))
    return rmse, rmse / factor, rmse * factor


def _log_if_wide(axes: Any, name: str, values: Array) -> None:
    seen = values[np.isfinite(values)]
    if not (len(seen) and seen.min() >= 0 and seen.max() > 20 * seen.min()):
        return
    least = seen[seen > 1e-9 * seen.max()].min()  # an exact estimate would take all the room
    if seen.max() < 20 * least or (name == "x" and not seen.all()):
        return
    axes.set(**{f"{name}scale": "log"})
    if seen.min() < least:
        axes.set(**{f"{name}lim": (least / 3, None)})
    getattr(axes, f"{name}axis").set(major_formatter=_PLAIN, minor_formatter=NullFormatter())


def _error_curves(rows: Rows, key: str, estimators: list[str], title: str, rest: str) -> Picture:
    values = {json.dumps(row.swept[key]): row.swept[key] for row in rows}
    is_numeric = all(type(value) in (int, float) for value in values.values())
    places = {text: value if is_numeric else i for i, (text, value) in enumerate(values.items())}
    figure, errors = new_figure(3.6 if is_numeric else 4.2), []
    axes = figure.add_subplot(xlabel=label(key, 40), ylabel="RMSE")
    for estimator, own in grouped(rows, lambda row: row.estimator).items():
        points = grouped(own, lambda row: places[json.dumps(row.swept[key])])
        x, number = np.array(sorted(points)), estimators.index(estimator)
        rmse, low, high = _rmse_bands([accuracy(points[place]) for place in sorted(points)])
        style: dict[str, Any] = {"color": f"C{number % 10}", "label": label(estimator)}
        if is_numeric:
            axes.plot(x, rmse, marker=".", linestyle="-" if number < 10 else "--", **style)
            axes.fill_between(x, low, high, color=style["color"], alpha=0.12, linewidth=0)
        else:
            apart = 0.7 * ((number + 0.5) / len(estimators) - 0.5)
            marker = "o" if number < 10 else "s"
            axes.errorbar(x + apart, rmse, [rmse - low, high - rmse], fmt=marker, ms=3, **style)
        errors.append(rmse)
    _log_if_wide(axes, "y", np.concatenate(errors))
    if is_numeric:
        _log_if_wide(axes, "x", np.array(list(places.values()), float))
    else:
        names = [label(brief(value), 40) for value in values.values()]
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right", fontsize=8)
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.4)
    return picture(figure, title, f"RMSE over seeds, with 95% bands.{rest}")


def _dots(names: Sequence[str], xlabel: str, middle: Array, low: Array, high: Array) -> Any:
    figure = new_figure(max(1.6, 0.9 + 0.25 * len(names)))
    axes = figure.add_subplot(xlabel=xlabel, ylim=(len(names) - 0.5, -0.5))
    bars = np.maximum([middle - low, high - middle], 0)
    axes.errorbar(middle, range(len(names)), xerr=bars, fmt="o", color=BLUE)
    axes.set_yticks(range(len(names)), names)
    return axes


def _by_estimator(rows: Rows) -> dict[str, Accuracy]:
    return {name: accuracy(own) for name, own in grouped(rows, lambda row: row.estimator).items()}


def _error_dots(target: str, rows: Rows) -> Picture:
    found = _by_estimator(rows)
    bands = _rmse_bands(list(found.values()))
    axes = _dots(list(map(label, found)), "RMSE", *bands)
    _log_if_wide(axes, "x", bands[0])
    return picture(axes.figure, f"Error for {target}", "RMSE over seeds, with 95% bands.")


def _coverage(target: str, rows: Rows) -> Picture:
    found = _by_estimator(rows)
    share, count = np.array([(one.coverage, one.intervals) for one in found.values()], float).T
    with np.errstate(all="ignore"):  # Wilson's interval, which has a width at 0 and 1 too
        pull = Z_95**2 / count
        centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    names = [f"{label(name, 14)} ({one.intervals}/{one.n})" for name, one in found.items()]
    axes = _dots(names, "share of intervals that hold the truth", share, low, high)
    axes.axvline(0.95, color=RED)
    axes.set_xlim(-0.03, 1.03)
    caption = "The red line is 95%. In brackets: how many of the estimates came with an interval."
    return picture(axes.figure, f"Coverage for {target}", caption)


def _panels(rows: Rows, key: str) -> Iterator[tuple[Rows, str]]:
    """The estimates at each value of the other swept keys, and the words for it."""

    def others(swept: dict[str, Any]) -> str:
        pairs = ((name, value) for name, value in swept.items() if name not in (key, "seed"))
        return ", ".join(f"{name} = {brief(value, 200)}" for name, value in pairs)

    panels = grouped(rows, lambda row: others(row.swept))
    if len(panels) > _MOST_PANELS:
        yield rows, " Pooled over the other swept keys."
    else:
        yield from ((own, words and f" With {words}.") for words, own in panels.items())


def metric_pictures(estimates: Rows) -> Iterator[Picture]:
    """For each of the first targets: its errors against each swept key, and its coverage."""
    usable = scorable(estimates)
    estimators = list(dict.fromkeys(row.estimator for row in usable))
    for target, rows in list(grouped(usable, lambda row: row.target).items())[:MOST_TARGETS]:
        keys = [key for key in rows[0].swept if key != "seed"]
        keys = [key for key in keys if len({json.dumps(row.swept[key]) for row in rows}) > 1]
        for key in keys:
            for own, rest in _panels(rows, key):
                yield _error_curves(own, key, estimators, f"Error against {key} for {target}", rest)
        if not keys:
            yield _error_dots(target, rows)
        yield _coverage(target, rows)
