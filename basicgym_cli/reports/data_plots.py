"""Pictures of what was logged."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogFormatter, MaxNLocator

from basicgym_cli.core import features
from basicgym_cli.envs.track_picture import COLOURS
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.reports.drawing import BLUE, RED, Picture, label, new_figure, picture

_MOST_LINES = 6
_MOST_MEMBERS = 30
_FRAMES = 8


def _edges(values: Array, bins: int = 40) -> Array:
    low, high = float(values.min()), float(values.max())
    if (values == np.round(values.astype(np.float64))).all() and max(-low, high) < 1e12:
        width = 1 + (high - low) // bins  # whole numbers need bins of a whole width
        return np.arange(low - 0.5, high + width, width)
    margin = 1e-6 * max(abs(low), abs(high), 1e-6)
    return np.linspace(low - margin, high + margin, bins + 1)


def _histogram(
    values: Array, title: str, caption: str, unit: str, counted: str = "episodes"
) -> Picture:
    figure, edges = new_figure(), _edges(values)
    axes = figure.add_subplot(xlabel=unit, ylabel=counted)
    axes.stairs(*np.histogram(values, edges), fill=True, color=BLUE)
    if edges[1] - edges[0] == 1:
        axes.set_xlim(edges[0] - 1, edges[-1] + 1)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return picture(figure, title, caption)


def _actions(episodes: Episodes) -> Picture:
    actions, figure = episodes.dataset.actions, new_figure()
    axes = figure.add_subplot(
        xlabel="action", ylabel="share of steps" if actions.discrete else "density"
    )
    if actions.discrete:
        shares = np.bincount(episodes.action, minlength=actions.size) / len(episodes.action)
        if actions.size > 20:
            axes.stairs(shares, np.arange(actions.size + 1) - 0.5, fill=True, color=BLUE)
        else:
            names = episodes.dataset.metadata.spaces.action_labels
            axes.bar(range(actions.size), shares, color=BLUE)
            axes.set_xticks(
                range(actions.size),
                [label(n, 16) for n in names or range(actions.size)],
                rotation=30 if names else 0,
            )
        return picture(figure, "Action frequencies", "How often the behaviour took each action.")
    for i, values in enumerate(episodes.action.T[:_MOST_LINES]):
        axes.stairs(*np.histogram(values, _edges(values), density=True), label=f"action_{i}")
    axes.legend(ncols=2)
    some = f", for the first {_MOST_LINES} dimensions" * (actions.size > _MOST_LINES)
    return picture(figure, "Action frequencies", f"The density of the logged actions{some}.")


def _colour_bar(figure: Any, image: Any) -> None:
    figure.colorbar(image, label="visits", format=LogFormatter(), shrink=0.8).minorticks_off()


def _coverage(episodes: Episodes) -> Picture:
    title, columns = "State coverage", []
    for field, values in zip(episodes.dataset.obs_fields, episodes.obs, strict=True):
        flat = values.reshape(len(values), -1)
        if field.is_tensor:
            columns += [
                (f"mean of {field.name}", flat.mean(axis=1)),
                (f"spread of {field.name}", np.array([row.std() for row in flat])),
            ]
        else:
            columns += zip(field.columns, flat.T, strict=True)
    names = [label(name) for name, _ in columns[:2]]
    points = np.array([values for _, values in columns[:2]], np.float64)
    points = (
        points[:, np.isfinite(points).all(axis=0)]
        if np.isfinite(points).all(axis=0).any()
        else np.zeros_like(points)
    )
    if len(points) == 1:
        return _histogram(points[0], title, "Visits to each observation.", names[0], "visits")
    figure = new_figure()
    axes = figure.add_subplot(xlabel=names[0], ylabel=names[1])
    counts, x, y = np.histogram2d(points[0], points[1], bins=[_edges(values) for values in points])
    norm = LogNorm(1, max(counts.max(), 10))
    _colour_bar(
        figure,
        axes.imshow(
            counts.T,
            norm=norm,
            origin="lower",
            aspect="auto",
            extent=(x[0], x[-1], y[0], y[-1]),
            interpolation="none",
        ),
    )
    return picture(
        figure, title, "Visits over two components of the observation. White was never seen."
    )


def _track(episodes: Episodes) -> Iterator[Picture]:
    grid = np.array([list(map(int, row)) for row in episodes.dataset.metadata.track or ()])
    obs, (following, reward) = episodes.obs[0], episodes.read(["next_obs", "reward"])
    visits = np.bincount(obs[:, 0] * grid.shape[1] + obs[:, 1], minlength=grid.size).reshape(
        grid.shape
    )
    figures = [new_figure(3.4), new_figure(3.4)]
    heat, paths = (figure.add_subplot(xlabel="x", ylabel="y") for figure in figures)
    for axes in (heat, paths):
        axes.imshow(COLOURS[grid], origin="lower", interpolation="none")
        axes.locator_params(integer=True)
    norm = LogNorm(1, int(visits.max(initial=10)))
    _colour_bar(
        figures[0],
        heat.imshow(visits, norm=norm, origin="lower", cmap="YlOrRd", interpolation="none"),
    )
    yield picture(
        figures[0], "Visits on the track", "Steps taken from each cell. The goal is green."
    )
    for number, (first, last) in enumerate(zip(episodes.first[:4], episodes.last, strict=False)):
        crashes = np.flatnonzero(reward[first : last + 1] == -11) + first
        start = crashes[-1] + 1 if len(crashes) else first
        apart = 0.12 * (number - 1.5)  # so that paths over the same cells all show
        cells = np.vstack([obs[start : last + 1, :2], following[last : last + 1, :2]]) + apart
        paths.plot(cells[:, 1], cells[:, 0], ".-", linewidth=1.2)
    yield picture(
        figures[1], "Sample paths", "The first episodes, each from its last crash onwards."
    )


def _frames(name: str, images: Array, length: int) -> Picture:
    steps = np.unique(np.linspace(0, length - 1, _FRAMES).round().astype(int))
    figure = new_figure(2.6 if len(steps) > 4 else 1.4)
    for place, (step, image) in enumerate(
        zip(steps, features.channels_first(images[steps]), strict=True), 1
    ):
        axes = figure.add_subplot(
            -(-len(steps) // 4), 4, place, xticks=[], yticks=[], frame_on=False
        )
        is_colour = len(image) == 3 and image.dtype == np.uint8
        axes.imshow(
            np.moveaxis(image, 0, 2) if is_colour else image[0], cmap="gray", interpolation="none"
        )
        axes.set_title(f"step {step}", fontsize=9)
    return picture(figure, "Frames", f"{name} through the first episode.")


def _member_returns(episodes: Episodes, names: Sequence[str]) -> Picture:
    returns, member = episodes.sums(episodes.reward), episodes.read(["member"])[0][episodes.first]
    shown = np.unique(member)[:_MOST_MEMBERS]
    figure = new_figure(max(1.8, 0.9 + 0.3 * len(shown)))
    axes = figure.add_subplot(xlabel="return", ylim=(len(shown) - 0.5, -0.5))
    for place, index in enumerate(shown):
        far, near = np.percentile(returns[member == index], [[5, 95], [25, 75]])
        axes.plot(far, [place] * 2, color=BLUE, linewidth=1)
        axes.plot(near, [place] * 2, color=BLUE, linewidth=6, solid_capstyle="butt")
        axes.plot(returns[member == index].mean(), place, "o", color=RED)
    axes.set_yticks(range(len(shown)), [label(names[index]) for index in shown])
    caption = "The middle 50% and 90% of each member's episodes. The dot is their mean."
    return picture(figure, "Returns by member", caption)


def data_pictures(episodes: Episodes) -> Iterator[Picture]:
    yield _histogram(
        episodes.sums(episodes.reward), "Returns", "The undiscounted sum of rewards.", "return"
    )
    if names := episodes.dataset.metadata.families["behavior"].members:
        yield _member_returns(episodes, names)
    yield _histogram(
        episodes.lengths, "Episode lengths", "Steps until the episode ended or was cut.", "steps"
    )
    yield _actions(episodes)
    yield _coverage(episodes)
    if episodes.dataset.metadata.track:
        yield from _track(episodes)
    for field, values in zip(episodes.dataset.obs_fields, episodes.obs, strict=True):
        if features.is_image(field):
            yield _frames(field.name, values, episodes.lengths[0])
