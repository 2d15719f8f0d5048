"""All checks of a run, each made once however many datasets share its env or policy."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.contracts import Component
from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.spaces import leaves
from basicgym_cli.core.types import Rows, joined
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.planning.checks.batches import Recorder, batch_findings
from basicgym_cli.planning.checks.fixed_seeds import occasional_seed_findings
from basicgym_cli.planning.checks.instances import Rebuild, instance_findings
from basicgym_cli.planning.checks.policies import policy_findings, roles
from basicgym_cli.planning.checks.sampling import Episodes, lanes_of, longest, sample, scripts_of
from basicgym_cli.planning.checks.step_seeds import step_seed_findings
from basicgym_cli.planning.checks.traces import trace_findings
from basicgym_cli.planning.setup import Builder, Setup, identity, world_identity
from basicgym_cli.planning.task import Receipt, Rollout, Task, running
from basicgym_cli.rollout.loop import begin_batch
from basicgym_cli.usercode.holdings import changed_names, shared_code, snapshot
from basicgym_cli.usercode.loader import forget_imports
from basicgym_cli.usercode.own_seeds import watching_seeds


class Examiner:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._known: dict[object, list[Finding]] = {}
        self._examined: dict[object, set[str]] = {}  # by world: attributes that episodes change

    def findings(self, setup: Setup) -> list[Finding]:
        """What is wrong with a dataset's code. Raises if that code does, unless it is unchecked."""
        try:
            with _trying(setup):
                return list(dict.fromkeys(self._examine(setup)))
        except UserCodeError as error:
            if not setup.config.unchecked:
                raise
            return [Finding.unsound(f"the checks could not finish: {error}")]

    @contextmanager
    def _built_again(self, setup: Setup, import_again: bool) -> Iterator[Setup]:
        if import_again:
            forget_imports()
        job = setup.job
        with suppress(
            Exception
        ):  # live objects, where they allow it, so that each try starts alike
            job = job._replace(config=copy.deepcopy(job.config))
        fresh = self._builder.twin().setup(job)
        try:
            with _trying(fresh):
                yield fresh
        finally:
            fresh.env.close()

    def _examine(self, setup: Setup) -> Iterator[Finding]:
        config, env = setup.config, setup.env
        rebuild, recorder = partial(self._built_again, setup, True), Recorder(env)
        at_first: dict[Component, dict[str, object]] = {}
        examined, rare = self._examined.setdefault(world_identity(config), set()), set[str]()
        seeds: list[int] = []  # that the code passes to generators in the sample

        @cache
        def logged() -> Episodes:
            env.close()
            begin_batch(Noise(config.seed, np.arange(1)), env)  # it builds the first instance
            at_first.update({part: _shared(part) for part in (env, *setup.policies.values())})
            if not env.mode.keeps_instances:
                return sample(replace(setup, env=recorder), lambda: None)
            env.begin_batch(Noise(config.seed, np.arange(lanes_of(setup))))  # constructors may seed
            with watching_seeds() as seen:
                episodes = sample(setup, lambda: examined.update(env.traces()))
            seeds.extend(seen)
            rare.update(env.traces(examined))
            examined.update(rare)
            return episodes

        def shares(part: Component) -> list[str]:
            """What its code has stored for all instances since then."""
            names = changed_names(at_first[part], _shared(part))
            return [name.partition(".")[2] or name for name in names]

        def twin(part: Component) -> Rebuild:
            return lambda: self._built_again(setup, import_again=bool(shares(part)))

        def env_findings() -> Iterator[Finding]:
            episodes = logged()
            if env.mode.keeps_instances:
                found = list(instance_findings(setup, episodes, rebuild, shares(env)))
                yield from found
                if not any(finding.kind == "unsound" for finding in found):
                    noisy = {column for finding in found for column in finding.columns}
                    scripts = scripts_of(setup, episodes)
                    yield from occasional_seed_findings(setup, scripts, seeds, noisy)
                    yield from step_seed_findings(setup, scripts, seeds, noisy)
                    ran = Rollout("behavior", config.seed, range(len(episodes)), lanes_of(setup))
                    yield from trace_findings(ran, rare, rebuild, longest(setup)) if rare else ()
            else:
                yield from batch_findings(setup, recorder.spread(), rebuild, twin(env))
            yield from _space_findings(setup, episodes)

        world = world_identity(config), identity((config.behavior, config.record))
        if not env.mode.batch_invariant:
            if world not in self._known:
                self._known[world] = list(env_findings())
            yield from self._known[world]
        for name, params in {"behavior": config.behavior, **config.targets}.items():
            for role in roles(setup, name):
                question = world_identity(config), role, identity(params)
                if question not in self._known:
                    rows, again = joined(logged().values()), twin(setup.policies[name])
                    self._known[question] = list(policy_findings(setup, role, rows, rebuild, again))
                yield from self._known[question]

    def task_findings(self, task: Task, receipt: Receipt) -> Iterator[Finding]:
        """What is wrong with an env that `findings` has passed, going by a task that it has run."""
        examined = self._examined.get(world_identity(task.job.config)) if receipt.traces else None
        if examined is None:
            return
        for span in dict.fromkeys(receipt.traces.values()):
            names = {name for name, at in receipt.traces.items() if at == span} - examined
            if names:
                examined |= names
                rebuild = partial(self._built_again, self._builder.setup(task.job), True)
                yield from trace_findings(task.rollout(range(*span)), names, rebuild)

    def target_findings(self, setup: Setup, rows: Rows) -> list[Finding]:
        """What is wrong with the targets' code on logged episodes, where no env can be run."""
        rebuild, twin = (partial(self._built_again, setup, again) for again in (True, False))
        with running(setup):
            return [
                finding
                for name in setup.targets
                for role in roles(setup, name)
                for finding in policy_findings(setup, role, rows, rebuild, twin)
            ]


def _shared(component: Component) -> dict[str, object]:
    return {
        name: value
        for found in component.user_objects()
        for name, value in snapshot(shared_code(found.instance)).items()
    }


@contextmanager
def _trying(setup: Setup) -> Iterator[None]:
    with running(setup):
        setup.env.separate_noise(True)
        try:
            yield
        finally:
            setup.env.separate_noise(False)


def _space_findings(setup: Setup, episodes: Episodes) -> Iterator[Finding]:
    spec = setup.env.spec
    for field, (_, space) in zip(spec.fields, leaves(spec.observation_space), strict=True):
        if not isinstance(space, spaces.Box):
            continue
        names, low, high = (field.name, f"next_{field.name}"), space.low.ravel(), space.high.ravel()
        for values in (rows[name].T for name in names for rows in episodes.values()):
            if (outside := (values < low) | (values > high)).any():
                yield Finding.note(
                    f"the env's {field.name} leaves its observation space, with the value "
                    f"{values[outside][0]}. The rows hold what the env returned"
                )
                break
