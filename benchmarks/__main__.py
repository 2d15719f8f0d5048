"""Prints the tables of docs/performance.md, as Markdown."""

import argparse
import json
import re
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import chart
from benchmarks.growth import GROWTH
from benchmarks.runs import RUNS, STEADY
from benchmarks.shapes import SHAPES
from benchmarks.targets import TARGETS, speed
from benchmarks.timing import Bench

SHAPE_BYTES = 1.5e9


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(timings):
    return f"{median(t.wall for t in timings):.2f} / {median(t.cpu for t in timings):.2f}"


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def in_rounds(bench, runs, options, steady=()):
    """Each round's timings by name. Every other round goes backwards, so neither side leads."""
    rounds = []
    for number in range(options.rounds):
        order = reversed(runs) if number % 2 else runs
        timings = {}
        for name in order:
            if number and name in steady:
                timings[name] = rounds[0][name]
                continue
            timings[name] = runs[name](bench)
            options.raw.append({"run": name, "round": number, **timings[name]._asdict()})
            if options.json:
                Path(options.json).write_text(json.dumps(options.raw, indent=1))
        rounds.append(timings)
    return rounds


def targets(bench, wanted, options):
    chosen = [target for target in TARGETS if wanted(target.work)]
    needed = {name for target in chosen for name in (target.ours, target.theirs)}
    runs = {name: run for name, run in RUNS.items() if name in needed}
    RUNS["cached"](bench)
    rounds = in_rounds(bench, runs, options, STEADY)
    header("work", "measure", "result", "target", "met", "ours, wall / CPU s", "theirs")
    speeds = []
    for work, ours, theirs, measure, least, most, over_rounds in chosen:
        result = over_rounds(measure(one[ours], one.get(theirs)) for one in rounds)
        bound = f"≥ {number(least)}" if least else f"≤ {number(most)}"
        met = "yes" if least <= result <= most else "**no**"
        times = [seconds([one[name] for one in rounds]) if name else "" for name in (ours, theirs)]
        unit = measure.__name__.replace("cpu_", "").replace("_", " ")
        row(work, unit, number(result), bound, met, *times)
        speeds += [(work, result, least)] if measure is speed and over_rounds is median else []
    if options.chart:
        chart.draw(speeds, options.chart)


def shapes(bench, wanted, options):
    def sized(config):
        trial = bench.generate(config | {"episodes": 100})  # also compiles
        episodes = round(100 * SHAPE_BYTES / (trial.rows * trial.row_bytes))
        return {"episodes": episodes} | config

    def pace(timing):
        return timing.rate * timing.row_bytes

    configs = {
        name: sized(one) for name, one in SHAPES.items() if wanted(name) or name == "CartPole"
    }
    runs = {name: partial(Bench.generate, config=one) for name, one in configs.items()}
    rounds = in_rounds(bench, runs, options)
    header("shape", "MB/s", "share of CartPole's", "a third or more", "wall / CPU s", "peak MB")
    for name in configs:
        timings = [one[name] for one in rounds]
        share = median(pace(one[name]) / pace(one["CartPole"]) for one in rounds)
        met = "yes" if share >= 1 / 3 else "**no**"
        peak = number(max(timing.megabytes for timing in timings))
        row(
            name,
            number(median(map(pace, timings)) / 1e6),
            f"{share:.2f}",
            met,
            seconds(timings),
            peak,
        )


def growth(bench, wanted, options):
    header(
        "work, at its usual size", "wall / CPU s", "at ten times the size", "time ratio", "peak MB"
    )
    for name in filter(wanted, GROWTH):
        runs = {f"{name}, times {n}": partial(GROWTH[name], n=n) for n in (1, 10)}
        pairs = [[one[size] for size in runs] for one in in_rounds(bench, runs, options)]
        usual, large = zip(*pairs, strict=True)
        ratio = median(big.wall / small.wall for small, big in pairs)
        peaks = f"{usual[-1].megabytes:,.0f}, {large[-1].megabytes:,.0f}"
        row(name, seconds(usual), seconds(large), f"{ratio:.1f}", peaks)


def main():
    tables = {table.__name__: table for table in (targets, shapes, growth)}
    parser = argparse.ArgumentParser("benchmarks", description=__doc__)
    parser.add_argument("--table", choices=tables, action="append", help="default: all")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", help="where to save the chart")
    parser.add_argument("--json", help="where to save every timing, as soon as it is taken")
    options = parser.parse_args(namespace=argparse.Namespace(raw=[]))
    for name in options.table or tables:
        with tempfile.TemporaryDirectory() as folder:
            tables[name](Bench(folder), re.compile(options.only).search, options)


main()
