"""Prints the behaviour cloning table of docs/models.md: `python -m benchmarks.cloning`."""

import contextlib
import sys
import tempfile

import d3rlpy
import torch

import basicgym_cli as bg
from benchmarks.timing import ROOT

STEPS, SEEDS = 2000, 3
TIERS = ("random", "medium-replay", "medium", "medium-expert", "expert")
SCORING = {"env": "CartPole-v1", "references": True, "truth": {"episodes": 1000}}


def cloned(buffer, seed):
    d3rlpy.seed(seed)
    algo, silent = d3rlpy.algos.DiscreteBCConfig().create(), d3rlpy.logging.NoopAdapterFactory()
    with contextlib.redirect_stdout(sys.stderr):  # d3rlpy logs to stdout
        algo.fit(buffer, STEPS, STEPS, logger_adapter=silent, show_progress=False)
    return algo


def scores(algos, kind):
    found = [bg.value(SCORING, {"type": kind, "base": algo}).score for algo in algos]
    return f"{sum(found) / len(found):.0f} ({min(found):.0f} to {max(found):.0f})"


def main():
    torch.set_num_threads(1)
    print("| tier | the log's score | the clone, `greedy` | the clone, `sample` |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        suite = bg.generate(ROOT / "configs/tiers.yaml", f"{folder}/tiers")
        for tier in TIERS:
            dataset = bg.load(f"{suite.path}/{tier}")
            buffer, logged = dataset.to_d3rlpy(), dataset.manifest["summary"]["score"]
            algos = [cloned(buffer, seed) for seed in range(SEEDS)]
            cells = tier, str(round(logged)), scores(algos, "greedy"), scores(algos, "sample")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
