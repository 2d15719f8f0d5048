"""dm against d3rlpy's fitted Q evaluation (FQE): python -m benchmarks.ope_fqe

The targets are greedy d3rlpy models, trained on the panel's logs. FQE has its default settings, and
for each target ten times the CPU time that dm takes for it alone. Errors are as in the panel.
"""

import tempfile
import time
from pathlib import Path

import d3rlpy
import numpy as np
import structlog
import torch
from d3rlpy import algos, ope

import basicgym_cli as bg
from benchmarks.ope_panel import config

LEARNERS = {
    "CartPole": (algos.DiscreteBCConfig, algos.DQNConfig, algos.DiscreteCQLConfig),
    "Pendulum": (algos.BCConfig, algos.TD3PlusBCConfig, algos.IQLConfig),
}
UPDATES, TIMES_OURS = 1500, 10


def train(learner, buffer, keep_going):
    learner.build_with_dataset(buffer)
    updates = 0
    while keep_going(updates):
        learner.update(buffer.sample_transition_batch(learner.config.batch_size))
        updates += 1
    return updates


def in_bounds(logs):
    if logs.actions.discrete:
        return {}
    scaler = d3rlpy.preprocessing.MinMaxActionScaler(logs.actions.low, logs.actions.high)
    return {"action_scaler": scaler}


def fqe(algo, logs, buffer, seconds):
    kind = ope.DiscreteFQE if logs.actions.discrete else ope.FQE
    model = kind(algo, ope.FQEConfig(gamma=logs.manifest["config"]["gamma"], **in_bounds(logs)))
    end = time.process_time() + seconds
    updates = train(model, buffer, lambda _: time.process_time() < end)
    rows = logs.to_numpy(["obs", "step"])
    starts = rows["obs"][rows["step"] == 0]
    return float(model.predict_value(starts, algo.predict(starts)).mean()), updates


def compare(task, folder):
    plain = config(task) | {"targets": {}, "truth": {"episodes": 2000}}
    logs = bg.generate(plain, folder / task)
    buffer, errors = logs.to_d3rlpy(), []
    truths = [logs.manifest["true_values"]["behavior"]["value"]]
    for kind in LEARNERS[task]:
        d3rlpy.seed(0)
        algo, name = kind(**in_bounds(logs)).create(), kind.__name__.removesuffix("Config")
        train(algo, buffer, lambda updates: updates < UPDATES)
        algo.save(path := str(folder / f"{name}.d3"))
        target = {"type": "greedy", "base": {"type": "d3rlpy", "path": path}}
        scored = bg.generate(plain | {"targets": {"t": target}}, folder / name)
        began = time.process_time()
        ours = bg.evaluate(scored, ["dm"]).iloc[0]
        seconds, truth = time.process_time() - began, ours["true_value"]
        theirs, updates = fqe(algo, logs, buffer, TIMES_OURS * seconds)
        print(
            f"{task} {name}: truth {truth:.1f}, dm {ours['estimate']:.1f} in {seconds:.1f} CPU s, "
            f"FQE {theirs:.1f} after {updates:,} updates",
            flush=True,
        )
        truths.append(truth)
        errors.append([ours["estimate"] - truth, theirs - truth])
    ours, theirs = np.sqrt(np.square(errors).mean(axis=0)) / np.ptp(truths)
    print(f"{task}: dm's error is {ours:.3f}, and FQE's {theirs:.3f}", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)  # more threads would spend its CPU time on waiting
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(40))
    with tempfile.TemporaryDirectory() as temporary:
        for task in LEARNERS:
            compare(task, Path(temporary))
