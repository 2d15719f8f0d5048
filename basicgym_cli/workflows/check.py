"""`basicgym check`: run a few episodes and test the user's code against its contract."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from basicgym_cli.config.source import ConfigSource
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.spaces import leaves
from basicgym_cli.core.types import Rows
from basicgym_cli.envs.basic.custom import UserClass
from basicgym_cli.envs.basic.env import Basic
from basicgym_cli.planning.cost import Cost, estimate
from basicgym_cli.planning.plan import Plan
from basicgym_cli.planning.probe import first_difference, policy_problems, sample
from basicgym_cli.planning.setup import Builder, Setup, identity
from basicgym_cli.planning.targets import add_targets
from basicgym_cli.planning.task import running
from basicgym_cli.usercode.seeding import keeping_globals

_SAMPLE = 4, 200  # episodes and steps


@dataclass(frozen=True)
class Findings:
    datasets: int
    problems: list[str]
    estimate: Cost


def _space_problems(setup: Setup, rows: Rows) -> Iterator[str]:
    for field, (_, space) in zip(
        setup.env.spec.fields, leaves(setup.env.spec.observation_space), strict=True
    ):
        if isinstance(space, spaces.Box):
            values = np.hstack([rows[field.name], rows[f"next_{field.name}"]]).T
            outside = (values < space.low.ravel()) | (values > space.high.ravel())
            if outside.any():
                yield (
                    f"the env's {field.name} leaves its observation space, "
                    f"with the value {values[outside][0]}"
                )


def _batch_method_problems(env: Basic, rows: Rows) -> Iterator[str]:
    vectors = (
        rows["action"].astype(np.float64) if env.context is None else env.context[:, rows["action"]]
    )
    for part, shape in ((env.transition, (len(rows["state"]),)), (env.reward, ())):
        if isinstance(part, UserClass) and part.replaced:
            batch, again = (part.call(rows["state"], vectors, shape) for _ in range(2))
            single = part.call_each(part.replaced, rows["state"], vectors, shape)
            if np.array_equal(batch, again) and not np.allclose(batch, single, 1e-5, 1e-6):
                yield f"{part.name}.{part.method} disagrees with {part.name}.{part.replaced}"


def _problems(setup: Setup, twin: Setup) -> Iterator[str]:
    """`twin` is the same config, built a second time."""
    rows = sample(setup, *_SAMPLE)
    add_targets(setup, dict(rows))
    yield from policy_problems(setup, rows)
    yield from _space_problems(setup, rows)
    if isinstance(setup.env, Basic):
        yield from _batch_method_problems(setup.env, rows)
    if difference := first_difference(rows, sample(twin, *_SAMPLE)):
        yield (
            "not deterministic: in two runs with one seed, "
            f"{difference}. Draw only from seeded generators"
        )
    elif difference := first_difference(rows, sample(setup, *_SAMPLE)):
        yield f"state is kept from one episode to the next: when run again, {difference}"


def check(source: ConfigSource) -> Findings:
    problems, totals = list[str](), np.zeros(3)
    with source.locating(), keeping_globals():
        plan = Plan(source.variants, source.folder)
        estimates: dict[object, Cost] = {}
        try:
            plan.lay_out()
            for dataset in plan.datasets:
                config = dataset.job.config
                question = identity(config.model_copy(update={"seed": 0}))
                if question not in estimates:
                    setup = plan.builder.setup(dataset.job)
                    twin = Builder(source.folder).setup(dataset.job)
                    with running(setup), running(twin):
                        problems += _problems(setup, twin)
                    estimate(plan, dataset, 1)  # compiles, so that the next times the work alone
                    trial_bytes = 8 << 20 if setup.mode.batch_invariant else 1 << 18
                    estimates[question] = estimate(plan, dataset, trial_bytes)
                totals += estimates[question]
        except UserCodeError as error:
            problems.append(f"{error}\n{error.frames}".strip())
    return Findings(len(plan.datasets), list(dict.fromkeys(problems)), Cost(*totals.tolist()))
