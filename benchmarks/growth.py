"""Work to run at a usual size and at ten times that. Each takes the bench and the factor."""

from benchmarks.runs import IMAGES, OPE, PENDULUM, SMALL, custom
from benchmarks.shapes import EPSILON

_TRACK = {"env": "Racetrack-v0", "behavior": EPSILON, "targets": {"t": "greedy"}}
_SEPSIS = _TRACK | {"env": "Sepsis-v0"}
_POLE = {"env": "CartPole-v1", "behavior": EPSILON}
_MEMBERS = {f"m{i}": {**EPSILON, "epsilon": 0.1 * i} for i in range(1, 5)}
_TAXI = _TRACK | {"env": {"id": "Taxi-v3", "action_mask": True}}


def _logs(bench, n):
    return bench.stored(f"logs-{n}", OPE | {"episodes": 50_000 * n})


def _converter(method):
    return lambda b, n: b.call("convert", _logs(b, n), method)


def _export(bench, n):
    logs = bench.stored(f"few-{n}", OPE | {"episodes": 300 * n})
    return bench.command("export", logs, "--to", "minari", "-o", bench.empty() / "logs-v0")


def _sepsis(bench, n):
    return bench.stored(f"sepsis-{n}", _SEPSIS | {"episodes": 40_000 * n})


def _sized(config, key, size):
    return lambda b, n: b.generate(config | {key: size * n})


def _in_python(statement):
    code = f"import sys, basicgym_cli as bg; ds = bg.load(sys.argv[1]); {statement}"
    return lambda b, n: b.python(code, _sepsis(b, n))


def _estimator(name):
    return lambda b, n: b.command("evaluate", _logs(b, n), "--estimator", name)


def _garnet(bench, n):
    env = {"id": "Garnet-v0", "n_states": 2000 * n, "n_actions": 10, "branching": 5}
    return bench.generate(_TRACK | {"env": env, "episodes": 1000})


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
    "transitions, 2M rows": _sized(_POLE, "transitions", 2_000_000),
    "a mixture of four, 2M rows": _sized(
        _POLE | {"behavior": {"type": "mixture", "of": _MEMBERS}}, "transitions", 2_000_000
    ),
    "a solved score, 2M rows": _sized(
        _POLE | {"behavior": {"type": "noisy", "score": 35}}, "transitions", 2_000_000
    ),
    "Taxi with its mask, 50,000 episodes": _sized(_TAXI, "episodes", 50_000),
    "Sepsis with hide, 100,000 episodes": _sized(_SEPSIS | {"hide": [0, 4]}, "episodes", 100_000),
    "exact values, Garnet of 2,000 states": _garnet,
    **{
        f"{name}, 500,000 rows": _estimator(name)
        for name in ("pdis", "dm", "dr", "mis", "drl", "magic")
    },
    "a late target, 40,000 episodes": _in_python(
        "bg.evaluate(ds, 'pdis', targets={'u': 'uniform'})"
    ),
    "an oracle, 40,000 episodes": _in_python("o = ds.oracle('t'); o.q, o.ratio"),
    "iterating, 40,000 episodes": _in_python("sum(episode.reward.sum() for episode in ds)"),
    "split, 40,000 episodes": _in_python("[part.to_numpy() for part in ds.split(0.8)]"),
    "one episode again, of 40,000": _in_python("ds.replay(len(ds) - 1)"),
}
