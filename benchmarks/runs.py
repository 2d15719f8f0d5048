"""The runs that the targets compare, by name. Each takes the bench and gives a timing."""

import json

from benchmarks.shapes import EPSILON, SHAPES, TRUNCATED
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
    trial = bench.once("trial", lambda: bench.generate(config | {"episodes": 10_000}))  # compiles
    length = trial.rows / 10_000
    return bench.generate(config | {"episodes": round(20_000_000 / length)})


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


def stepped(env_id, episodes):
    """Gymnasium's own class under random actions."""
    env = {"id": env_id, "backend": "gymnasium"}
    return lambda b: b.compiled({"env": env, "episodes": episodes, "behavior": "uniform"})


def floor(name, config):
    return lambda b: b.call("floor", b.stored(name, config), b.empty())


def stepping(library, **params):
    return lambda b: b.call("step", library, json.dumps(params))


def feeding(call, side):
    return lambda b: b.call(call, b.stored("million", CONTINUOUS | {"episodes": 100_000}), side)


def five_million(bench):
    return bench.stored("five", CONTINUOUS | {"episodes": 500_000})


RUNS = {
    "cartpole": lambda b: b.compiled(CARTPOLE),
    "gymnasium_vector": lambda b: b.peer("gymnasium_vector", 50_000_000),
    "cartpole floor": floor("cartpole", CARTPOLE),
    "verify": lambda b: b.command("verify", b.stored("cartpole", CARTPOLE)),
    "pendulum": lambda b: b.compiled(PENDULUM),
    "gymnax": lambda b: b.peer("gymnax", 50_000_000),
    "pendulum floor": floor("pendulum", PENDULUM),
    "continuous": lambda b: b.compiled(CONTINUOUS),
    "scope continuous": lambda b: b.peer("scope_rl_continuous", 20_000),
    "discrete": lambda b: b.compiled(DISCRETE),
    "scope discrete": lambda b: b.peer("scope_rl_discrete", 20_000),
    "per sample": lambda b: b.generate(custom("", 100_000)),
    "batch": lambda b: b.generate(custom("Batch", 2_000_000)),
    "ArrayEnv": lambda b: b.generate(cart("Array", 260_000)),
    "SimpleEnv": lambda b: b.generate(cart("Simple", 26_000)),
    "open track": open_track,
    "network": network,
    "cartpole network": cartpole_network,
    "torch_vector": lambda b: b.peer("torch_vector", 20_000_000),
    "foreign": lambda b: b.generate(FOREIGN | {"episodes": 2140}),
    "more foreign": lambda b: b.generate(FOREIGN | {"episodes": 4280}),
    "most foreign": lambda b: b.generate(FOREIGN | {"episodes": 10_700}),
    "Blackjack": stepped("Blackjack-v1", 220_000),
    "Blackjack loop": lambda b: b.peer("plain_loop", 300_000, "Blackjack-v1"),
    "FrozenLake": stepped("FrozenLake-v1", 262_000),
    "FrozenLake loop": lambda b: b.peer("plain_loop", 2_000_000, "FrozenLake-v1"),
    "short CartPole": stepped("CartPole-v1", 90_000),
    "CartPole loop": lambda b: b.peer("plain_loop", 2_000_000, "CartPole-v1"),
    "softmax": lambda b: b.compiled(SHAPES["BasicEnv, 1,000 actions, softmax"]),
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

# These take long, and their targets leave far more room than they vary by. They run in one round.
STEADY = {
    *(name for name in RUNS if name.startswith("scope ") and "step" not in name),
    *(
        "minari",
        "most foreign",
        "gymnax",
        "MDPDataset",
        "open track",
        "SimpleEnv",
        "100M",
        "10M",
        "long",
    ),
    *(f"{call}, theirs" for call in ("sample", "epoch")),
}
