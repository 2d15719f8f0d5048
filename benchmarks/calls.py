"""Work that has no command: `python -m benchmarks.calls NAME ARG...` prints count, wall and CPU.

Each function prepares, and returns the part to time, which returns the rows or steps that it did.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import basicgym_cli as bg
from basicgym_cli.core.cores import core_count
from basicgym_cli.dataset.writer import parquet_options
from benchmarks.training import clone, epoch, sample  # noqa: F401  (called by name)


def floor(path, out):
    """pyarrow alone, on all cores, writing the finished columns with our settings."""
    dataset = bg.load(path)
    files = [pq.ParquetFile(Path(path, entry["name"])) for entry in dataset.manifest["files"]]
    groups = [[file.read_row_group(i) for i in range(file.num_row_groups)] for file in files]
    compression = dataset.manifest["config"]["output"]["compression"]
    options = parquet_options(list(dataset.fields.values()), dataset.observation_space, compression)

    def write(number):
        with pq.ParquetWriter(f"{out}/{number}.parquet", groups[0][0].schema, **options) as writer:
            for table in groups[number]:
                writer.write_table(table)
        return sum(map(len, groups[number]))

    return lambda: sum(ThreadPoolExecutor(core_count()).map(write, range(len(groups))))


def convert(path, method):
    if method == "to_d3rlpy":
        import d3rlpy  # noqa: F401  (not timed, on either side)
    bg.load(path)  # its imports

    def work():
        dataset = bg.load(path)
        getattr(dataset, method)()
        return dataset.manifest["rows"]

    return work


def select(path):
    bg.load(path)  # its imports
    return lambda: len(bg.load(path).select(episodes=range(100)).to_numpy()["step"])


def mdp_dataset(path):
    import d3rlpy
    import pandas as pd

    def work():
        frame = pd.read_parquet(path)
        arrays = [frame.filter(regex=f"^{name}").to_numpy() for name in ("obs", "action", "reward")]
        ends = frame["terminated"].to_numpy()
        return d3rlpy.dataset.MDPDataset(*arrays, ends).transition_count

    return work


def step(library, params):
    if library == "scope-rl":
        from basicgym import BasicEnv
    else:
        BasicEnv = bg.BasicEnv
    env = BasicEnv(random_state=12345, **json.loads(params))
    actions = np.random.default_rng(0).uniform(-1, 1, (10, 3)).astype(np.float32)

    def work(episodes=10_000):
        for _ in range(episodes):
            env.reset()
            for action in actions:
                env.step(action)
        return 10 * episodes

    work(1)
    return work


if __name__ == "__main__":
    timed = globals()[sys.argv[1]](*sys.argv[2:])
    wall, cpu = time.perf_counter(), time.process_time()
    print(timed(), time.perf_counter() - wall, time.process_time() - cpu)
