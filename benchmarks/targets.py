"""Each speed and memory target: our run, the run that it is compared with, and the bound."""

import json
import math
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.shapes import EPSILON, TRUNCATED
from benchmarks.timing import ROOT

CARTPOLE = {"env": "CartPole-v1", "episodes": 107_000, "behavior": EPSILON}
PENDULUM = {
    "env": "Pendulum-v1",
    "episodes": 250_000,
    "behavior": {**TRUNCATED, "type": "gaussian"},
}
FOREIGN = CARTPOLE | {"env": {"id": "CartPole-v1", "backend": "gymnasium"}}
CONTINUOUS = {"env": "BasicEnv", "episodes": 2_000_000, "behavior": TRUNCATED}
DISCRETE = {"env": "BasicEnv-discrete-v0", "episodes": 2_000_000, "behavior": EPSILON}
OPE = DISCRETE | {"episodes": 500_000, "targets": {"t": {**EPSILON, "epsilon": 0.1}}}
SMALL = {"env": "Graph-v0", "episodes": 256, "targets": {"t": EPSILON}}
SHIPPED = ROOT / "configs/continuous.yaml"
DEPENDENCIES = "numpy, numba, pyarrow.parquet, pydantic, ruamel.yaml, typer, gymnasium, filelock"
WEIGHTED = [f"--estimator={name}" for name in ("tis", "pdis", "sntis", "snpdis")]
IMAGES = {"env": {"class": f"{ROOT}/benchmarks/worlds.py:Painter"}, "max_steps": 50}


def custom(prefix, episodes):
    env = {"id": "BasicEnv"} | {
        key: f"{ROOT}/benchmarks/worlds.py:{prefix}{name}"
        for key, name in (("StateTransitionFunction", "Transition"), ("RewardFunction", "Reward"))
    }
    behavior = {**TRUNCATED, "base": {"type": "linear", "seed": 1}}
    return {"env": env, "episodes": episodes, "behavior": behavior}


def cart(kind, episodes):
    return {"env": {"class": f"{ROOT}/benchmarks/worlds.py:{kind}Cart"}, "episodes": episodes}


def open_track(bench):
    """The racetrack preset on the largest track, with no wall to keep the speeds down."""
    path = bench.folder / "open.txt"
    path.write_text("0 " * 99 + "3\n" + ("0 " * 100 + "\n") * 98 + "2 " + "0 " * 99)
    env, targets = {"id": "Racetrack-v0", "track": str(path)}, {"t": {**EPSILON, "epsilon": 0.1}}
    config = {"env": env, "episodes": 10, "behavior": EPSILON, "gamma": 0.99, "targets": targets}
    return bench.generate(config)


def network(bench):
    """The same untrained network that SCOPE-RL's side uses."""
    path = bench.folder / "model.d3"
    if not path.exists():
        save = "peers.scope_rl_policy('discrete')[1].base_policy.save(sys.argv[1])"
        bench.python(f"import sys; from benchmarks import peers; {save}", path)
    behavior = {**EPSILON, "base": {"type": "d3rlpy", "path": str(path)}}
    return bench.generate(DISCRETE | {"episodes": 500_000, "behavior": behavior})


def cartpole_network(bench):
    """An untrained network of d3rlpy's default size, for 20 million rows."""
    path = bench.folder / "cartpole.d3"
    if not path.exists():
        create = "d3rlpy.seed(0); dqn = d3rlpy.algos.DQNConfig().create(); dqn.create_impl((4,), 2)"
        bench.python(f"import d3rlpy, sys; {create}; dqn.save(sys.argv[1])", path)
    config = CARTPOLE | {"behavior": {**EPSILON, "base": {"type": "d3rlpy", "path": str(path)}}}
    length = bench.generate(config | {"episodes": 10_000}).rows / 10_000  # also compiles
    return bench.level().generate(config | {"episodes": round(20_000_000 / length)})


def truth(bench):
    return bench.generate(DISCRETE | {"episodes": 1, "truth": {"episodes": 2_000_000}})._replace(
        rows=20_000_000
    )


def scope_rl_estimates(bench):
    if not (bench.folder / "scope.pickle").exists():
        dump = "pickle.dump(bg.load(sys.argv[1]).to_scope_rl(), open(sys.argv[2], 'wb'))"
        paths = bench.stored("ope", OPE), bench.folder / "scope.pickle"
        bench.python(f"import pickle, sys, basicgym_cli as bg; {dump}", *paths)
    return bench.peer("scope_rl_estimates", 5_000_000, bench.folder)


def floor(name, config):
    return lambda b: b.call("floor", b.stored(name, config), b.level().empty())


def stepping(library, **params):
    return lambda b: b.call("step", library, json.dumps(params))


def feeding(call, side):
    return lambda b: b.call(call, b.stored("million", CONTINUOUS | {"episodes": 100_000}), side)


def five_million(bench):
    return bench.stored("five", CONTINUOUS | {"episodes": 500_000})


RUNS = {
    "cartpole": lambda b: b.level().generate(CARTPOLE),
    "gymnasium_vector": lambda b: b.level().peer("gymnasium_vector", 50_000_000),
    "cartpole floor": floor("cartpole", CARTPOLE),
    "verify": lambda b: b.command("verify", b.stored("cartpole", CARTPOLE)),
    "pendulum": lambda b: b.level().generate(PENDULUM),
    "gymnax": lambda b: b.level().peer("gymnax", 50_000_000),
    "pendulum floor": floor("pendulum", PENDULUM),
    "continuous": lambda b: b.generate(CONTINUOUS),
    "scope continuous": lambda b: b.peer("scope_rl_continuous", 20_000),
    "discrete": lambda b: b.generate(DISCRETE),
    "scope discrete": lambda b: b.peer("scope_rl_discrete", 20_000),
    "per sample": lambda b: b.generate(custom("", 100_000)),
    "batch": lambda b: b.generate(custom("Batch", 2_000_000)),
    "ArrayEnv": lambda b: b.generate(cart("Array", 260_000)),
    "SimpleEnv": lambda b: b.generate(cart("Simple", 26_000)),
    "open track": open_track,
    "network": network,
    "cartpole network": cartpole_network,
    "torch_vector": lambda b: b.level().peer("torch_vector", 20_000_000),
    "foreign": lambda b: b.generate(FOREIGN | {"episodes": 2140}),
    "more foreign": lambda b: b.generate(FOREIGN | {"episodes": 10_700}),
    "minari": lambda b: b.peer("minari", 1_000_000),
    "truth": truth,
    "scope truth": lambda b: b.peer("scope_rl_truth", 20_000),
    "estimates": lambda b: b.command("evaluate", b.stored("ope", OPE), *WEIGHTED),
    "scope estimates": scope_rl_estimates,
    "sweep": lambda b: b.generate(SMALL | {"sweep": {"seed": list(range(500))}}),
    "alone": lambda b: b.generate(SMALL),
    "cached": lambda b: b.generate(SHIPPED),
    "compiling": lambda b: b.generate(SHIPPED, env={"NUMBA_CACHE_DIR": str(b.empty("kernels"))}),
    "imports": lambda b: b.python(f"import {DEPENDENCIES}"),
    "help": lambda b: b.command("--help"),
    "inspect": lambda b: b.command("inspect", b.stored("shipped", SHIPPED)),
    "to_d3rlpy": lambda b: b.call("convert", five_million(b), "to_d3rlpy"),
    "MDPDataset": lambda b: b.call("mdp_dataset", five_million(b)),
    **{
        f"{call}, {side}": feeding(call, side)
        for call in ("sample", "clone", "epoch")
        for side in ("ours", "theirs")
    },
    "images": lambda b: b.generate(IMAGES | {"episodes": 2000}),
    "step": stepping("ours"),
    "scope step": stepping("scope-rl"),
    "noisy step": stepping("ours", obs_std=0.3, reward_std=0.3),
    "scope noisy step": stepping("scope-rl", obs_std=0.3, reward_std=0.3),
    "10M": lambda b: b.generate(CARTPOLE | {"episodes": 21_400}),
    "100M": lambda b: b.generate(CARTPOLE | {"episodes": 214_000}),
    "long": lambda b: b.generate(PENDULUM | {"episodes": 3, "max_steps": 200_000}),
}


def speed(ours, theirs):
    return ours.rate / theirs.rate


def rows_a_second(ours, theirs):
    return ours.rate


def cpu_speed(ours, theirs):
    return (ours.rows / ours.cpu) / (theirs.rows / theirs.cpu)


def time(ours, theirs):
    return ours.wall / theirs.wall


def memory(ours, theirs):
    return ours.megabytes / theirs.megabytes


def seconds_of_cpu(ours, theirs):
    return ours.cpu


def megabytes(ours, theirs):
    return ours.megabytes


class Target(NamedTuple):
    work: str
    ours: str
    theirs: str | None
    measure: Callable
    least: float = 0
    most: float = math.inf


TARGETS = [
    Target(
        "CartPole, 50M rows, against Gymnasium's vector env",
        "cartpole",
        "gymnasium_vector",
        speed,
        3,
    ),
    Target("the same per CPU second", "cartpole", "gymnasium_vector", cpu_speed, 1),
    Target("Pendulum, 50M rows, against gymnax", "pendulum", "gymnax", speed, 4),
    Target(
        "CartPole against pyarrow writing its columns", "cartpole", "cartpole floor", time, most=2
    ),
    Target(
        "Pendulum against pyarrow writing its columns", "pendulum", "pendulum floor", time, most=2
    ),
    Target(
        "BasicEnv, continuous, 20M rows, against SCOPE-RL",
        "continuous",
        "scope continuous",
        speed,
        3000,
    ),
    Target(
        "BasicEnv, discrete, 20M rows, against SCOPE-RL", "discrete", "scope discrete", speed, 2000
    ),
    Target(
        "per-sample classes, 1M rows, against SCOPE-RL", "per sample", "scope continuous", speed, 20
    ),
    Target("batch classes, 20M rows, against SCOPE-RL", "batch", "scope continuous", speed, 500),
    Target("an ArrayEnv, 20M rows, against its SimpleEnv, 2M", "ArrayEnv", "SimpleEnv", speed, 20),
    Target("solving an open track of 10,000 cells", "open track", None, seconds_of_cpu, most=30),
    Target(
        "CartPole under a 256 x 256 network, 20M rows, against torch",
        "cartpole network",
        "torch_vector",
        speed,
        2,
    ),
    Target("a d3rlpy base, 5M rows, against SCOPE-RL", "network", "scope discrete", speed, 100),
    Target("Gymnasium's CartPole class, 1M rows, against Minari", "foreign", "minari", speed, 8),
    Target(
        "Gymnasium's CartPole class, 5M rows, against Minari", "more foreign", "minari", speed, 8
    ),
    Target("true values, 20M steps, against SCOPE-RL", "truth", "scope truth", speed, 1000),
    Target(
        "four estimates, 5M rows, against SCOPE-RL", "estimates", "scope estimates", time, most=0.5
    ),
    Target("a sweep of 500 small datasets against one", "sweep", "alone", time, most=10),
    Target("continuous.yaml, cached, against a bare import", "cached", "imports", time, most=2),
    Target(
        "continuous.yaml, compiling, against a bare import", "compiling", "imports", time, most=6
    ),
    Target("--help against the cached run", "help", "cached", time, most=0.5),
    Target("inspect against the cached run", "inspect", "cached", time, most=0.5),
    Target("verify against generate, 50M rows", "verify", "cartpole", time, most=1),
    Target("to_d3rlpy, 5M rows, against MDPDataset", "to_d3rlpy", "MDPDataset", speed, 5),
    Target("batches of 256, against MDPDataset", "sample, ours", "sample, theirs", speed, 10),
    Target("d3rlpy's BC, against MDPDataset", "clone, ours", "clone, theirs", speed, 1.5),
    Target(
        "to_torch in a DataLoader, against TensorDataset", "epoch, ours", "epoch, theirs", speed, 5
    ),
    Target("84 x 84 x 3 images, 100,000 rows", "images", None, rows_a_second, 21_000),
    Target("BasicEnv.step against scope-rl's", "step", "scope step", speed, 2),
    Target("the same with both noises", "noisy step", "scope noisy step", speed, 2),
    Target("100M rows against 10M", "100M", "10M", memory, most=1.25),
    Target("CartPole, 100M rows", "100M", None, megabytes, most=600),
    Target("BasicEnv, 20M rows", "continuous", None, megabytes, most=600),
    Target("three episodes of 200,000 steps", "long", None, megabytes, most=600),
]
