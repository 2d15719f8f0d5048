"""All checks of a run, each made once however many datasets share its env or policy."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

import numpy as np
from gymnasium import spaces

from basicgym_cli.core.errors import UserCodeError
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.spaces import leaves
from basicgym_cli.core.types import Rows
from basicgym_cli.planning.checks.batches import Recorder, batch_findings
from basicgym_cli.planning.checks.instances import instance_findings
from basicgym_cli.planning.checks.policies import policy_findings
from basicgym_cli.planning.checks.sampling import Episodes, joined, sample
from basicgym_cli.planning.setup import Builder, Setup, identity, world_identity
from basicgym_cli.planning.task import running
from basicgym_cli.usercode.loader import forget_imports


class Examiner:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._known: dict[object, list[Finding]] = {}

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
        fresh = self._builder.twin().setup(setup.job)
        try:
            with _trying(fresh):
                yield fresh
        finally:
            fresh.env.close()

    def _examine(self, setup: Setup) -> Iterator[Finding]:
        config, env = setup.config, setup.env
        rebuild, twin = (partial(self._built_again, setup, again) for again in (True, False))
        recorder = Recorder(env)

        @cache
        def logged() -> Episodes:
            env.close()
            return sample(setup if env.mode.keeps_instances else replace(setup, env=recorder))

        def env_findings() -> Iterator[Finding]:
            episodes = logged()
            if env.mode.keeps_instances:
                yield from instance_findings(setup, episodes, rebuild)
            else:
                yield from batch_findings(setup, recorder.spread(), rebuild, twin)
            yield from _space_findings(setup, joined(episodes.values()))

        world = world_identity(config), identity((config.behavior, config.record))
        if not env.mode.batch_invariant:
            if world not in self._known:
                self._known[world] = list(env_findings())
            yield from self._known[world]
        for name, params in {"behavior": config.behavior, **config.targets}.items():
            if setup.policies[name].user_objects():
                question = world_identity(config), name, identity(params)
                if question not in self._known:
                    rows = joined(logged().values())
                    self._known[question] = list(policy_findings(setup, name, rows, rebuild, twin))
                yield from self._known[question]


@contextmanager
def _trying(setup: Setup) -> Iterator[None]:
    with running(setup):
        setup.env.separate_noise(True)
        try:
            yield
        finally:
            setup.env.separate_noise(False)


def _space_findings(setup: Setup, rows: Rows) -> Iterator[Finding]:
    spec = setup.env.spec
    for field, (_, space) in zip(spec.fields, leaves(spec.observation_space), strict=True):
        if isinstance(space, spaces.Box):
            values = np.hstack([rows[field.name], rows[f"next_{field.name}"]]).T
            outside = (values < space.low.ravel()) | (values > space.high.ravel())
            if outside.any():
                yield Finding.note(
                    f"the env's {field.name} leaves its observation space, with the value "
                    f"{values[outside][0]}. The rows hold what the env returned"
                )
