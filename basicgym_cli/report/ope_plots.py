"""Pictures of importance weights, estimates and their errors."""

import json
import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter

from basicgym_cli.core.types import Json
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.estimation import why_no_weights
from basicgym_cli.ope.metrics import accuracy, grouped
from basicgym_cli.report.drawing import BLUE, RED, Picture, label, new_figure, picture
from basicgym_cli.report.tables import brief

_MOST_STEPS = 60
_PLAIN = FuncFormatter(lambda value, _: f"{value:g}")  # a log axis would use math text


def weight_pictures(episodes: Episodes) -> Iterator[Picture]:
    dataset = episodes.dataset
    targets = [
        name for name in dataset.manifest["config"]["targets"] if not why_no_weights(dataset, name)
    ]
    steps = np.unique(np.linspace(0, episodes.lengths.max() - 1, _MOST_STEPS).round().astype(int))
    rows = [episodes.first[episodes.lengths > step] + step for step in steps]
    for start in range(0, len(targets), 5):
        figure, lines = new_figure(), []
        axes = figure.add_subplot(xlabel="step", ylabel="log10 of the weight")
        for name in targets[start : start + 5]:
            logs = episodes.log_weights(name) / math.log(10)
            kept = [logs[at][np.isfinite(logs[at])] for at in rows]
            low, middle, high = np.array(
                [np.percentile(k, [5, 50, 95]) if len(k) else [np.nan] * 3 for k in kept]
            ).T
            lines += axes.plot(steps, middle, marker="." if len(steps) < 20 else None)
            axes.fill_between(steps, low, high, alpha=0.15)
        axes.axhline(0, color="grey", linewidth=0.6)
        axes.locator_params(axis="x", integer=True)
        axes.legend(lines, [label(name) for name in targets[start : start + 5]])
        caption = (
            "Median and 5 to 95% of the cumulative weight, "
            "among running episodes where it is not 0."
        )
        yield picture(figure, "Importance weights by step", caption)


def estimate_pictures(estimates: Sequence[Json]) -> Iterator[Picture]:
    known = [row for row in estimates if row["estimate"] is not None]
    for (target,), rows in grouped(known, "target").items():
        figure = new_figure(max(1.6, 0.9 + 0.3 * len(rows)))
        axes = figure.add_subplot(xlabel="value", ylim=(len(rows) - 0.5, -0.5))
        for place, row in enumerate(rows):
            if row["ci_low"] is not None:
                axes.plot([row["ci_low"], row["ci_high"]], [place, place], color=BLUE)
            axes.plot(row["estimate"], place, "o", color=BLUE)
        truth, margin = rows[0]["true_value"], 1.96 * rows[0]["true_stderr"]
        axes.axvline(truth, color=RED)
        axes.axvspan(truth - margin, truth + margin, color=RED, alpha=0.15)
        axes.set_yticks(range(len(rows)), [label(row["estimator"]) for row in rows])
        axes.locator_params(axis="x", nbins=5)
        yield picture(
            figure,
            f"Estimates for {target}",
            "Dots with 95% intervals; the red line is the true value.",
        )


def error_pictures(estimates: Sequence[Json], swept: Sequence[Json]) -> Iterator[Picture]:
    """`swept` gives, for each estimate, the swept values of its dataset."""
    for key in [key for key in swept[0] if key != "seed"] or ["seed"]:
        values = {json.dumps(one[key]): one[key] for one in swept}
        numeric = all(type(value) in (int, float) for value in values.values())
        places = {text: value if numeric else i for i, (text, value) in enumerate(values.items())}
        placed = [
            row | {"x": places[json.dumps(one[key])]}
            for row, one in zip(estimates, swept, strict=True)
            if row["estimate"] is not None
        ]
        figure = new_figure(3.4 if numeric else 4.2)
        axes = figure.add_subplot(xlabel=label(key, 40), ylabel="RMSE")
        for (estimator,), rows in grouped(placed, "estimator").items():
            points = sorted(
                (x, accuracy(own)["rmse"] or np.nan) for (x,), own in grouped(rows, "x").items()
            )
            axes.plot(*zip(*points, strict=True), ".-", label=label(estimator))
        errors = [y for line in axes.lines for y in np.asarray(line.get_ydata()) if y > 0]
        spans = {"y": errors, "x": list(places.values()) if numeric else []}
        for name, seen in spans.items():
            if seen and min(seen) > 0 and max(seen) > 20 * min(seen):
                axes.set(**{f"{name}scale": "log"})
                getattr(axes, f"{name}axis").set(
                    major_formatter=_PLAIN, minor_formatter=NullFormatter()
                )
        if not numeric:
            axes.set_xticks(
                range(len(values)),
                [label(brief(v), 40) for v in values.values()],
                rotation=30,
                ha="right",
                fontsize=8,
            )
        figure.legend(loc="outside upper center", ncols=4)
        yield picture(
            figure, f"Error against {key}", "Over all targets and all other swept values."
        )
