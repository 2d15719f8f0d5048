"""The chart of docs/performance.md."""

from matplotlib.figure import Figure


def draw(speeds, path):
    """`speeds` holds (work, measured ratio, target) for each comparison with a peer."""
    names, ratios, targets = zip(*speeds, strict=True)
    figure = Figure((9, 0.9 + 0.32 * len(names)), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", xlabel="times as fast as the peer", xlim=(1, 3 * max(ratios))
    )
    axes.barh(names, ratios, color="#9cc0e8")
    axes.plot(
        targets, names, "|", color="#c8402f", markersize=14, markeredgewidth=2, label="target"
    )
    for name, ratio, target in speeds:
        axes.text(1.15 * max(ratio, target), name, f"{ratio:,.{int(ratio < 100)}f}", va="center")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)
