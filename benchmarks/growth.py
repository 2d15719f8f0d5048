"""Work to run at a usual size and at ten times that. Each takes the bench and the factor."""

from benchmarks.shapes import EPSILON
from benchmarks.targets import IMAGES, OPE, PENDULUM, SMALL, custom

_TRACK = {"env": "Racetrack-v0", "behavior": EPSILON, "targets": {"t": "greedy"}}


def _logs(bench, n):
    return bench.stored(f"logs-{n}", OPE | {"episodes": 50_000 * n})


def _converter(method):
    return lambda b, n: b.call("convert", _logs(b, n), method)


def _export(bench, n):
    logs = bench.stored(f"few-{n}", OPE | {"episodes": 300 * n})
    return bench.command("export", logs, "--to", "minari", "-o", bench.empty())


GROWTH = {
    "generate, 1,000 episodes of Racetrack": lambda b, n: b.generate(
        _TRACK | {"episodes": 1000 * n}
    ),
    "generate, one episode of 20,000 steps": lambda b, n: b.generate(
        PENDULUM | {"episodes": 1, "max_steps": 20_000 * n}
    ),
    "generate, 5,000 images": lambda b, n: b.generate(IMAGES | {"episodes": 100 * n}),
    "generate, per-sample classes, 100,000 rows": lambda b, n: b.generate(custom("", 10_000 * n)),
    "a sweep of 100 datasets": lambda b, n: b.generate(
        SMALL | {"sweep": {"seed": list(range(100 * n))}}
    ),
    "true values, 100,000 episodes": lambda b, n: b.generate(
        OPE | {"episodes": 1, "truth": {"episodes": 100_000 * n}}
    ),
    "exact values, Graph of 1,000 layers": lambda b, n: b.generate(
        SMALL | {"env": {"id": "Graph-v0", "horizon": 1000 * n}}
    ),
    **{
        f"{name}, 500,000 rows": _converter(name)
        for name in ("to_arrow", "to_numpy", "to_pandas", "to_d3rlpy", "to_scope_rl")
    },
    "select 100 episodes of 50,000": lambda b, n: b.call("select", _logs(b, n)),
    "evaluate, 500,000 rows": lambda b, n: b.command("evaluate", _logs(b, n)),
    "verify --replay, 500,000 rows": lambda b, n: b.command("verify", _logs(b, n), "--replay"),
    "report, 500,000 rows": lambda b, n: b.command(
        "report", _logs(b, n), "-o", b.empty() / "r.html"
    ),
    "export, 300 episodes": _export,
}
