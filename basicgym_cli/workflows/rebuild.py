"""Building again the env and the policies of a stored dataset.

The manifest is trusted with built-in code alone. The user's code and files come from a config that
the user passes, and that config must be shown to describe the same env.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from basicgym_cli.config.model import Config
from basicgym_cli.config.public import HIDDEN, as_json, with_references
from basicgym_cli.config.source import NO_ENV, ConfigSource, Variant
from basicgym_cli.core.errors import UsageError, refuse_unknown
from basicgym_cli.core.types import Json, Rows, joined
from basicgym_cli.core.versions import DATA_VERSION
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.planning.batching import Batching, fixed_batching
from basicgym_cli.planning.provenance import changed_keys
from basicgym_cli.planning.scores import Scorer, reference_setups
from basicgym_cli.planning.setup import Builder, Job, Setup
from basicgym_cli.planning.sizing import rolls_episodes_apart
from basicgym_cli.planning.sources import Sources
from basicgym_cli.planning.task import rolled, running
from basicgym_cli.policies.params import PolicyParams, parse_policy
from basicgym_cli.policies.tunable import TunableParams
from basicgym_cli.usercode.loader import Loader
from basicgym_cli.workflows.stand_ins import (
    DescribedEnvParams,
    DescribedPolicyParams,
    needs_config,
)

_WORLD_KEYS = ("env", "hide")
_ANY_ENV = {"env": NO_ENV}  # for reading a config's other keys
_REPLAYED_EPISODES = 4


def _only(config: Json, keys: tuple[str, ...]) -> Json:
    return {key: config[key] for key in keys if key in config}


def _policies(config: Json) -> Json:
    return {"behavior": config["behavior"], **config["targets"]}


def is_partly_unseen(stored: Any) -> bool:
    """Whether a part of a stored config stands for a secret, a variable or a Python object."""
    return any(mark in str(stored) for mark in (HIDDEN, "${", "<object "))


def _not_its_config(dataset: Reader, difference: str) -> UsageError:
    return UsageError(f"this config's env did not make {dataset.location}: {difference}")


class Rebuilder:
    """What the datasets of one call share: the user's config, if any, and all that was built."""

    def __init__(self, source: ConfigSource | None) -> None:
        self.source, self.folder = source, source.folder if source else Path.cwd()
        self.builder, self.untrusting = Builder(self.folder), Builder(None)
        self.scorer = Scorer(self.builder)

    def public(self, config: Config, variant: Variant | None = None) -> Json:
        """A config as a manifest would hold it."""
        stored = as_json(config.model_dump(warnings=False), self.folder)
        return with_references(stored, variant.references if variant else {})

    def variant_of(self, dataset: Reader) -> Variant | None:
        """The dataset of the user's config that has this one's env, and at best its name.

        None if the user gave no env. The manifest's is then used.
        """
        if self.source is None or getattr(self.source.variants[0].config.env, "id", "") == NO_ENV:
            return None
        stored, differences = dataset.metadata.config, []
        for variant in sorted(self.source.variants, key=lambda v: v.name != dataset.location.name):
            given = _only(self.public(variant.config, variant), _WORLD_KEYS)
            differences.append(next(changed_keys(_only(stored, _WORLD_KEYS), given, ""), None))
            if differences[-1] is None:
                return variant
        raise _not_its_config(dataset, differences[0] or "")


class Rebuilt:
    """One dataset's env. Unless `can_run`, only its spaces are known."""

    def __init__(self, dataset: Reader, rebuilder: Rebuilder) -> None:
        self.dataset = dataset.without_truth()  # this object is within a user's estimator's reach
        self.rebuilder, self._stored = rebuilder, dataset.metadata.config
        self.variant = None if dataset.metadata.is_imported else rebuilder.variant_of(dataset)
        world = self._from_config(self.variant) if self.variant else self._from_manifest()
        self.can_run, self._world = world is not None, world or self._described()
        if rebuilder.source:
            self._take_settings((self.variant or rebuilder.source.variants[0]).config)
        if self.variant:
            self._check_env(self.variant)

    def _take_settings(self, config: Config) -> None:
        gamma, location = self.dataset.metadata.gamma, self.dataset.location
        if "gamma" in config.model_fields_set and config.gamma != gamma:
            raise UsageError(f"the config has gamma {config.gamma:g}, and {location} has {gamma:g}")
        if not self.variant and (config.max_steps or config.hide or config.references):
            raise UsageError("max_steps, hide and references go with the `env` that made the rows")
        self._world = self._world.model_copy(update={"truth": config.truth or self._world.truth})

    @property
    def _described_behavior(self) -> PolicyParams:
        family = self.dataset.metadata.families["behavior"]
        if family.support == "some":  # which ones, only the real behaviour could tell
            family = replace(family, support="all")
        return DescribedPolicyParams(family=family)

    def _bare(self, config: Config, **changes: Any) -> Config:
        bare = {
            "behavior": self._described_behavior,
            "targets": {},
            "record": [],
            "references": None,
        }
        return config.model_copy(update=bare | changes)

    def _from_config(self, variant: Variant) -> Config:
        config, gamma = variant.config, self.dataset.metadata.gamma
        stored = Config.parse(self._sized | _ANY_ENV)
        seed = stored.seed if "seed" in self._sized else config.seed
        own = {"seed": seed, "episodes": stored.episodes, "transitions": None, "gamma": gamma}
        return self._bare(config, truth=stored.truth, **own)

    @property
    def _sized(self) -> Json:
        """The stored keys that need no env, less any whose value stayed in a variable."""
        own = _only(self._stored, ("seed", "gamma", "truth"))
        own = {key: value for key, value in own.items() if "${" not in str(value)}
        return own | {"episodes": self.dataset.metadata.episodes}

    def _from_manifest(self) -> Config | None:
        world = _only(self._stored, (*_WORLD_KEYS, "max_steps", "seed"))
        if self.dataset.metadata.is_imported or is_partly_unseen(world):
            return None
        try:
            config = self._bare(Config.parse(self._sized | world))
            self.rebuilder.untrusting.setup(Job(config))
        except UsageError:
            return None
        return config

    def _described(self) -> Config:
        metadata = self.dataset.metadata
        env = DescribedEnvParams(
            observation=metadata.spaces.observation,
            action=metadata.spaces.action,
            horizon=metadata.horizon,
            masked="mask" in self.dataset.fields,
        )
        return self._bare(Config.parse(self._sized | _ANY_ENV), env=env)

    def _changed_files(self, setup: Setup) -> list[str]:
        sources = Sources(self.rebuilder.folder, setup.dependencies, setup.opened)
        return sources.changed_since(self.dataset.manifest, setup.dependencies)

    def _check_env(self, variant: Variant) -> None:
        setup, horizon = self.setup(), self.dataset.metadata.horizon
        if changed := self._changed_files(setup):
            raise _not_its_config(self.dataset, changed[0])
        if (now := setup.env.spec.horizon) != horizon:
            raise _not_its_config(self.dataset, f"the time limit was {horizon}, now {now}")
        behavior, metadata = self.policy("behavior"), self.dataset.metadata
        is_opaque = is_partly_unseen(self.rebuilder.public(variant.config, variant)["env"])
        is_repeatable = metadata.data_version == DATA_VERSION and not metadata.findings
        if behavior and (is_repeatable or is_opaque):
            self._replay(self.setup(behavior))
        elif is_opaque:
            raise UsageError(
                f"the manifest of {self.dataset.location} does not show all of its env, so only a "
                "replay can check it; give the config the `behavior` that made the rows"
            )

    def _replay(self, setup: Setup) -> None:
        """Some of the env may be unseen: a hidden argument, a variable, a Python object."""
        first = range(min(_REPLAYED_EPISODES, self.dataset.metadata.episodes))
        if name := self.differing_column(setup, self.simulated(setup, first)):
            raise _not_its_config(self.dataset, f"it gives another {name} in the first episodes")

    def simulated(self, setup: Setup, episodes: range) -> Rows:
        """These episodes again, each in the batch that first made it if its rows depend on that."""
        env, behavior, total = setup.env, setup.behavior, self.dataset.metadata.episodes
        planned = self.dataset.metadata.planned_episodes or total
        batching, around = fixed_batching(env, behavior, planned), episodes
        if batching is None or rolls_episodes_apart(setup, [behavior]):
            batching = Batching(len(episodes) if batching is None else 1, total)
        else:
            start, stop = episodes.start, episodes.stop + -episodes.stop % batching.lanes
            last = stop if "transitions" in self._stored else min(stop, total)
            around = range(start - start % batching.lanes, last)
        length, parts = env.spec.horizon or 100, []
        with running(setup):
            for batch, tape in rolled(
                env, behavior, setup.config.seed, around, batching, setup.taped, length, {}
            ):
                rows = tape.read(batch)[0]
                wanted = (rows["episode"] >= episodes.start) & (rows["episode"] < episodes.stop)
                parts.append({name: values[..., wanted] for name, values in rows.items()})
        return joined(parts)

    def differing_column(self, setup: Setup, again: Rows) -> str | None:
        """The first of the env's and the behaviour's columns in which the stored rows differ."""
        again = setup.view.logged(again) if setup.view else again
        observed = [field.name for field in setup.logged_spec.fields]
        names = [*observed, "action", "reward", *(f"next_{name}" for name in observed)]
        stored = Reader(self.dataset.location).select(np.unique(again["episode"])).to_numpy(names)
        for name, values in stored.items():
            if not np.array_equal(values.ravel(), again[name].T.ravel(), equal_nan=True):
                return name
        return None

    def config(
        self,
        behavior: PolicyParams | None = None,
        targets: Mapping[str, PolicyParams] | None = None,
    ) -> Config:
        """This env with these policies. The default behaviour is only a description."""
        policies = {"behavior": behavior or self._world.behavior, "targets": dict(targets or {})}
        return self._world.model_copy(update=policies)

    def setup(
        self,
        behavior: PolicyParams | None = None,
        targets: Mapping[str, PolicyParams] | None = None,
    ) -> Setup:
        return self.rebuilder.builder.setup(Job(self.config(behavior, targets)))

    def setup_for(self, name: str, params: PolicyParams) -> Setup:
        """With this one policy, in its role: under `hide`, a target sees less."""
        return self.setup(params) if name == "behavior" else self.setup(None, {name: params})

    def solved(self, targets: Mapping[str, PolicyParams]) -> dict[str, PolicyParams]:
        """With a number in place of each `score`, on the scale that the dataset's config sets."""
        config = self.setup(None, targets).config
        if not config.reference_policies:
            return dict(targets)
        self.require_env()
        references = self.variant.config.references if self.variant else None
        if not references and (given := _only(self._stored, ("references",))):
            references = Config.parse(self._sized | _ANY_ENV | given).references
            untrusted = Job(self._bare(config, references=references))
            reference_setups(self.rebuilder.untrusting, untrusted)
        job = Job(config.model_copy(update={"references": references}))
        return self.rebuilder.scorer.solved(job)[0].targets

    def _with_stored_noise(self, name: str, params: PolicyParams) -> PolicyParams:
        def fill(member: PolicyParams, key: str) -> PolicyParams:
            solution = self.dataset.metadata.solved.get(key)
            if solution and isinstance(member, TunableParams):
                return parse_policy(solution).model_copy(update={"base": member.base})
            return member

        return params.rewritten(fill, *([name] if name == "behavior" else ["targets", name]))

    def policy(self, name: str) -> PolicyParams | None:
        """The behaviour or a target as it was stored. None if it cannot be had."""
        stored = _policies(self._stored)
        refuse_unknown("target", [name], stored)
        if self.variant:
            config = self.variant.config
            given = _policies(self.rebuilder.public(config, self.variant)).get(name)
            if given and not any(changed_keys(stored[name], given, "")):
                params = config.behavior if name == "behavior" else config.targets[name]
                params = self._with_stored_noise(name, params)
                return None if self._changed_files(self.setup_for(name, params)) else params
        try:
            params = self._with_stored_noise(name, parse_policy(stored[name]))
            bare = self.setup()
            params.build(bare.env if name == "behavior" else bare.view or bare.env, Loader(None))
        except UsageError:
            return None
        return params

    def require_env(self) -> None:
        if self.dataset.metadata.is_imported:
            raise UsageError("these logs came from a DataFrame, so their env is not known")
        if not self.can_run:
            raise needs_config("this dataset's env")
