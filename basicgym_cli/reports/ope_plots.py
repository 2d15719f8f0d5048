"""Pictures of one dataset's importance weights and estimates."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.metrics import Z_95
from basicgym_cli.ope.records import EstimateRow, grouped
from basicgym_cli.ope.sources import why_no_weights
from basicgym_cli.reports.drawing import BLUE, RED, Picture, label, new_figure, picture

_MOST_STEPS = 60


def weight_pictures(episodes: Episodes, names: Sequence[str]) -> Iterator[Picture]:
    dataset = episodes.dataset
    targets = [name for name in names if not why_no_weights(dataset, name)]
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


def estimate_pictures(estimates: Sequence[EstimateRow]) -> Iterator[Picture]:
    known = [row for row in estimates if row.estimate is not None]
    for target, rows in grouped(known, lambda row: row.target).items():
        figure = new_figure(max(1.6, 0.9 + 0.25 * len(rows)))
        axes = figure.add_subplot(xlabel="value", ylim=(len(rows) - 0.5, -0.5))
        for place, row in enumerate(rows):
            ends = np.array([row.ci_low, row.ci_high], float)
            axes.plot(ends, [place, place], color=BLUE)
            fill = "white" if row.ci_low is None else BLUE
            axes.plot(np.array(row.estimate), place, "o", color=BLUE, markerfacecolor=fill)
        caption = "Dots with 95% intervals. A hollow dot has none."
        if (truth := rows[0].true_value) is not None:
            margin = Z_95 * (rows[0].true_stderr or 0)
            axes.axvline(truth, color=RED)
            axes.axvspan(truth - margin, truth + margin, color=RED, alpha=0.15)
            caption += " The red line is the true value."
        axes.set_yticks(range(len(rows)), [label(row.estimator) for row in rows])
        axes.locator_params(axis="x", nbins=5)
        yield picture(figure, f"Estimates for {target}", caption)
