"""`basicgym check`: the checks that `generate` makes, and an estimate of the run."""

from dataclasses import dataclass

import numpy as np

from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.planning.cost import Cost, estimate
from basicgym_cli.planning.plan import Plan
from basicgym_cli.planning.setup import identity
from basicgym_cli.usercode.seeding import keeping_globals


@dataclass(frozen=True)
class Findings:
    datasets: int
    problems: list[str]
    estimate: Cost


def _total_cost(plan: Plan) -> Cost:
    plan.lay_out()
    estimates: dict[object, Cost] = {}
    totals = np.zeros(3)
    for dataset in plan.datasets:
        question = identity(dataset.job.config.model_copy(update={"seed": 0}))
        if question not in estimates:
            estimate(plan, dataset, 1)  # compiles, so that the next times the work alone
            trial_bytes = 8 << 20 if dataset.mode.batch_invariant else 1 << 18
            estimates[question] = estimate(plan, dataset, trial_bytes)
        totals += estimates[question]
    return Cost(*totals.tolist())


def check(source: ConfigSource) -> Findings:
    """Errors in the config are raised. Those in the user's code are among the problems."""
    problems, cost = list[str](), Cost(0, 0, 0)
    with source.locating(), keeping_globals():
        plan = Plan(source.variants, source.folder, source.mask)
        try:
            problems += map(str, plan.examine())
            cost = _total_cost(plan)
        except UserCodeError as error:
            problems.append(source.mask(f"{error}\n{error.frames}".strip()))
    return Findings(len(plan.datasets), problems, cost)
