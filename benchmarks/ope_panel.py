"""Every estimator's error and intervals on eight tasks: python -m benchmarks.ope_panel [SEEDS]

Each task has 1,000 logged episodes per seed and three targets. An error is the root mean square
over seeds and targets, divided by the range of the task's true values, the behaviour's included.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import basicgym_cli as bg


def _base(seed):
    return "expert" if seed is None else {"type": "linear", "seed": seed}


def _epsilon(epsilon, seed=None):
    return {"type": "epsilon_greedy", "epsilon": epsilon, "base": _base(seed)}


def _sigma(sigma, seed=None):
    shape = {"type": "truncated_gaussian", "sigma": sigma} if sigma else {"type": "greedy"}
    return shape | {"base": _base(seed)}


# The config's other keys, then the behaviour and the three targets.
TASKS = {
    "CartPole": ({"env": "CartPole-v0"}, [*map(_epsilon, (0.7, 0.3, 0.55, 0.9))]),
    "Pendulum": ({"env": "Pendulum-v1"}, [*map(_sigma, (1.5, 0.5, 0, 3))]),
    "MountainCar": ({"env": "MountainCar-v0"}, [*map(_epsilon, (0.4, 0.05, 0.25, 0.6))]),
    "Acrobot": ({"env": "Acrobot-v1"}, [*map(_epsilon, (0.5, 0.05, 0.3, 0.7))]),
    "BasicEnv": (
        {"env": {"id": "BasicEnv", "reward_std": 0.3}, "gamma": 0.95},
        [_sigma(0.7, 1), _sigma(0.3), _sigma(0, 2), _sigma(0.4, 3)],
    ),
    "BasicEnv-discrete": (
        {"env": {"id": "BasicEnv-discrete-v0", "reward_std": 0.3}, "gamma": 0.95},
        [_epsilon(0.6, 1), _epsilon(0.1), _epsilon(0.2, 2), _epsilon(0.2, 1)],
    ),
    "Racetrack": ({"env": "Racetrack-v0", "max_steps": 100}, [*map(_epsilon, (0.5, 0, 0.2, 0.7))]),
    "FrozenLake": (
        {"env": {"id": "FrozenLake-v1", "map_name": "8x8"}, "max_steps": 200},
        [*map(_epsilon, (0.3, 0, 0.15, 0.5))],
    ),
}


def config(task):
    keys, (behavior, *targets) = TASKS[task]
    sizes = {"episodes": 1000, "gamma": 0.99, "truth": {"episodes": 20_000}}
    return sizes | keys | {"behavior": behavior, "targets": dict(zip("abc", targets, strict=True))}


def value_range(dataset):
    return np.ptp([truth["value"] for truth in dataset.manifest["true_values"].values()])


def scores(task, seeds, folder):
    suite = bg.generate(config(task) | {"sweep": {"seed": list(range(seeds))}}, folder / task)
    began = time.process_time()
    rows = bg.evaluate(suite)
    seconds = (time.process_time() - began) / seeds
    print(f"{task}: {suite[0].manifest['rows']:,} rows, {seconds:.1f} CPU s each", flush=True)
    low, high = rows["ci_low"].astype(float), rows["ci_high"].astype(float)
    return rows.assign(
        task=task,
        square=((rows["estimate"] - rows["true_value"]) / value_range(suite[0])) ** 2,
        given=low.notna(),
        covers=rows["true_value"].between(low, high).astype(float).where(low.notna()),
    )


def main(seeds=10):
    with tempfile.TemporaryDirectory() as folder:
        rows = pd.concat([scores(task, int(seeds), Path(folder)) for task in TASKS])
    errors = rows.pivot_table("square", "task", "estimator", sort=False).astype(float) ** 0.5
    errors.loc["geometric mean"] = np.exp(np.log(errors).mean())
    print(errors.round(3).to_string())
    for key in ("estimator", "task"):
        print(rows.groupby(key, sort=False)[["given", "covers"]].mean().round(2).T.to_string())
    print(f"{rows['given'].mean():.1%} of intervals are given; {rows['covers'].mean():.1%} cover")


if __name__ == "__main__":
    main(*sys.argv[1:])
