"""Each speed and memory target: our run, the run that it is compared with, and the bound."""

import math
from collections.abc import Callable
from statistics import median
from typing import NamedTuple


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
    over_rounds: Callable = median


TARGETS = [
    Target(
        "CartPole, 50M rows, against Gymnasium's vector env",
        "cartpole",
        "gymnasium_vector",
        speed,
        3,
    ),
    Target(
        "the same in its worst round", "cartpole", "gymnasium_vector", speed, 2, over_rounds=min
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
        "Gymnasium's CartPole class, 5M rows, against Minari", "most foreign", "minari", speed, 8
    ),
    *(
        Target(f"Gymnasium's {work}, against a plain loop", ours, f"{env} loop", speed, 1.5)
        for work, ours, env in [
            ("Blackjack, 300,000 rows", "Blackjack", "Blackjack"),
            ("FrozenLake, 2M rows", "FrozenLake", "FrozenLake"),
            ("CartPole, 2M rows in short episodes", "short CartPole", "CartPole"),
            ("CartPole, 2M rows in long episodes", "more foreign", "CartPole"),
        ]
    ),
    # Three times the rate of release 0.1.0 on the machine of docs/performance.md.
    Target("softmax over 1,000 actions, 5M rows", "softmax", None, rows_a_second, 1_450_000),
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
