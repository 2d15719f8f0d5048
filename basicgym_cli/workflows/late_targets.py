"""Targets that come after the logs: their columns and true values, with the files untouched."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from basicgym_cli.config.masking import Mask
from basicgym_cli.config.source import ConfigSource, parse_targets
from basicgym_cli.core.errors import ConfigError, UsageError
from basicgym_cli.dataset.models import Column, Manifest
from basicgym_cli.dataset.reader import Reader, refuse_empty
from basicgym_cli.execution.executor import Executor
from basicgym_cli.planning.setup import Setup
from basicgym_cli.policies.params import PolicyParams
from basicgym_cli.rollout.columns import refuse_unstorable, target_fields
from basicgym_cli.usercode.seeding import keeping_globals
from basicgym_cli.workflows.late_scoring import scored
from basicgym_cli.workflows.rebuild import Rebuilder, Rebuilt, is_partly_unseen
from basicgym_cli.workflows.stand_ins import needs_config
from basicgym_cli.workflows.value import Question, TrueValues, spare_behavior, true_values

_COMPARED_EPISODES = 16


@dataclass(frozen=True)
class Attached:
    """What a dataset remembers of the config and the late targets that it was given."""

    rebuilt: Rebuilt
    late: Mapping[str, PolicyParams]
    mask: Mask  # of the secrets in those targets, and in every config that it was given

    def __reduce__(self) -> tuple[Any, ...]:
        """A dataset that is sent to another process takes its columns, but no built env."""
        return type(None), ()

    def setup(self, name: str) -> Setup:
        """The env, with this policy under its name."""
        with self.mask.on_errors(), using(self.rebuilt.rebuilder.source):
            params = self.late.get(name) or self.rebuilt.policy(name)
            if params is None and self.rebuilt.dataset.metadata.is_imported:
                raise UsageError(f"these logs came from a DataFrame, so {name} is not known")
            if params is None:
                raise needs_config(f"the policy {name}")
            stored = self.rebuilt.dataset.metadata.config["targets"].get(name)
            if name not in self.late and is_partly_unseen(stored):
                _refuse_another_policy(self.rebuilt, name, params)
            return self.rebuilt.setup_for(name, params)


def _refuse_another_policy(rebuilt: Rebuilt, name: str, params: PolicyParams) -> None:
    """Its keys cannot tell whether it is the stored target, so its columns must."""
    some = rebuilt.dataset.select(slice(_COMPARED_EPISODES))
    column = f"{some.metadata.families[name].parameters[0]}_{name}"
    views = (some, _extended(some, rebuilt, {name: params}, {}))
    stored, again = (view.to_numpy([column])[column] for view in views)
    if not np.allclose(stored, again, atol=1e-5):
        raise UsageError(f"this config's {name} is another policy than the dataset's")


@contextmanager
def using(source: ConfigSource | None) -> Iterator[None]:
    """Around anything that builds or runs what a config names. Errors get their key."""
    with keeping_globals(), source.locating() if source else nullcontext():
        try:
            yield
        except ConfigError as error:
            if source is None and error.key:
                error.args = (f"{'.'.join(map(str, error.key))}: {error}",)
            raise


def _attached(
    dataset: Reader, rebuilt: Rebuilt, late: Mapping[str, PolicyParams], mask: Mask
) -> Attached:
    """With these targets after any that the dataset has already."""
    known: Attached = dataset.attached or Attached(rebuilt, {}, Mask())
    source = rebuilt.rebuilder.source
    secrets = known.mask | mask | (source.mask if source else Mask())
    return Attached(rebuilt, {**known.late, **late}, secrets)


def attached(dataset: Reader, source: ConfigSource | None) -> Attached:
    """What the dataset remembers, unless this config replaces it."""
    known: Attached | None = dataset.attached
    if known and source is None:
        return known
    with using(source):
        return _attached(dataset, Rebuilt(dataset, Rebuilder(source)), {}, Mask())


def _extended[R: Reader](
    dataset: R, rebuilt: Rebuilt, late: Mapping[str, PolicyParams], truths: TrueValues
) -> R:
    metadata = dataset.metadata
    can_act = rebuilt.can_run or not metadata.config.get("hide")  # else it would see too little
    behavior = rebuilt.policy("behavior") if can_act else None
    setup, size = rebuilt.setup(behavior, late), dataset.actions.size
    fields = [f for name, one in setup.targets.items() for f in target_fields(name, one, size)]
    replaced = {
        f"{key}_{name}"
        for name in late.keys() & metadata.families.keys()
        for key in ("pscore", *metadata.families[name].parameters)
    }
    kept = [field for field in metadata.fields if field.name not in replaced]
    refuse_unstorable([*kept, *fields])
    added, coverage = scored(dataset, rebuilt, setup, fields)
    targets = metadata.config["targets"] | rebuilt.rebuilder.public(setup.config)["targets"]
    summaries = {
        key: {name: x for name, x in getattr(metadata.summary, key).items() if name not in late}
        for key in ("mean_weight", "effective_sample_size")
    }
    described: Manifest = metadata.updated(
        columns=[Column(name=f.name, shape=f.shape, dtype=f.dtype) for f in [*kept, *fields]],
        config=metadata.config | {"targets": targets},
        coverage=metadata.coverage | coverage,
        families=metadata.families | {name: one.family for name, one in setup.targets.items()},
        summary=metadata.summary.model_copy(update=summaries),
        true_values={k: v for k, v in metadata.true_values.items() if k not in late} | truths,
    )
    return dataset.described_by(described, added)


def _truths(
    datasets: Sequence[Reader],
    worlds: Sequence[Rebuilt],
    late: Sequence[Mapping[str, PolicyParams]],
    executor: Executor,
) -> list[TrueValues]:
    """Of each dataset's late targets, and of its behaviour if that is missing and can be had."""
    questions = {}
    for index, (dataset, rebuilt, targets) in enumerate(zip(datasets, worlds, late, strict=True)):
        if targets and not (dataset.is_blind or dataset.metadata.is_imported):
            rebuilt.require_env()
            lacks = "behavior" not in dataset.metadata.true_values
            behavior = rebuilt.policy("behavior") if lacks else None
            config = rebuilt.config(
                behavior or spare_behavior(rebuilt.config(None, targets)), targets
            )
            questions[index] = Question(
                config, ["behavior", *targets] if behavior else list(targets)
            )
    if not questions:
        return [{} for _ in worlds]
    source, folder = worlds[0].rebuilder.source, worlds[0].rebuilder.folder
    found = true_values(list(questions.values()), folder, executor, source.mask if source else str)
    by_index = dict(zip(questions, found, strict=True))
    return [by_index.get(index, {}) for index in range(len(worlds))]


def with_targets[R: Reader](
    datasets: Sequence[R],
    targets: Mapping[str, Any] | None,
    source: ConfigSource | None,
    executor: Executor,
) -> list[tuple[R, list[str]]]:
    """Each dataset with these targets, or else with its config's, and their names."""
    given, mask = (None, Mask()) if targets is None else parse_targets(targets)
    refuse_empty(*datasets)
    for dataset in datasets:
        mask |= dataset.attached.mask if dataset.attached else Mask()
    with mask.on_errors(), using(source):
        rebuilder = Rebuilder(source)
        known = [None if source else dataset.attached for dataset in datasets]
        worlds = [
            Rebuilt(dataset, earlier.rebuilt.rebuilder if earlier else rebuilder)
            for dataset, earlier in zip(datasets, known, strict=True)
        ]
        listed = [w.variant or (source and source.variants[0]) for w in worlds]
        late = [(one.config.targets if one else {}) if given is None else given for one in listed]
        late = [rebuilt.solved(own) for rebuilt, own in zip(worlds, late, strict=True)]
        views = []
        for dataset, rebuilt, own, truths in zip(
            datasets, worlds, late, _truths(datasets, worlds, late, executor), strict=True
        ):
            view = _extended(dataset, rebuilt, own, truths) if own else copy.copy(dataset)
            view.attached = _attached(dataset, rebuilt, own, mask)
            views.append((view, list(own) or view.metadata.targets))
    return views
