"""Datasets and suites as Python sees them, and the functions that open them."""

from __future__ import annotations  # so that inspect.signature needs no optional library

import os
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, overload

from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.core.progress import VisibleProgress
from basicgym_cli.core.types import ConfigLike, Overrides
from basicgym_cli.dataset import notebook
from basicgym_cli.dataset.manifest import is_suite, members, read_suite
from basicgym_cli.dataset.store import Location
from basicgym_cli.interop.conversions import Convertible

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.numerics.arrays import Array
    from basicgym_cli.ope.fitted import Fitted
    from basicgym_cli.ope.oracle import Oracle
    from basicgym_cli.ope.policy import DatasetPolicy

Address = str | os.PathLike[str]


def source_of(config: ConfigLike | None, overrides: Overrides = ()) -> ConfigSource | None:
    if config is None:
        if overrides:
            raise UsageError("--set goes with --config")
        return None
    from basicgym_cli.config.source import ConfigSource

    return ConfigSource(config, overrides, optional=("episodes", "env"))


def executor_for(workers: int | None) -> Executor:
    from basicgym_cli.execution.executor import Executor

    return Executor(workers, None, VisibleProgress())


class Dataset(Convertible):
    """A stored dataset, or a selection of it: a sequence of episodes, read when they are asked for.

    `len(dataset)` counts the episodes, and `dataset[3]` or a loop gives each as an `Episode`.
    A slice or a boolean mask gives a selection.

    `manifest` is a dict that describes the whole dataset, and `metadata` is the same with typed
    attributes, such as `metadata.gamma`. It also has `path`, `observation_space`, `action_space`,
    the stored `episode_numbers` and, within a suite, its `swept` values.
    """

    def _repr_html_(self) -> str:
        return notebook.dataset_html(self)

    def with_targets(
        self,
        targets: Mapping[str, Any] | None = None,
        *,
        config: ConfigLike | None = None,
        workers: int | None = None,
    ) -> Dataset:
        """The dataset as if it had been generated with these targets too. No file changes.

        A target is a policy as in a config, or a live model. Without `targets`, they are those of
        `config`, which is also how your own env or behaviour is passed.
        """
        from basicgym_cli.workflows.late_targets import with_targets

        return with_targets([self], targets, source_of(config), executor_for(workers))[0][0]

    def policy(self, name: str, config: ConfigLike | None = None) -> DatasetPolicy:
        """A target or the "behavior", with `probs`, `sample` and `log_prob` at any observations.

        `config` is needed if the policy uses your code or files.
        """
        from basicgym_cli.ope.policy import DatasetPolicy
        from basicgym_cli.workflows.late_targets import attached

        return DatasetPolicy(name, attached(self, source_of(config)))

    def fitted(self, target: str) -> Fitted:
        """The models' `q`, `v` and marginal `ratio` for a target, each with one value per row."""
        from basicgym_cli.ope.fitted import fitted

        return fitted(self, [target])[target]

    def oracle(self, target: str, config: ConfigLike | None = None) -> Oracle:
        """On a table, a target's exact `q`, `v` and marginal `ratio`, each with one value per row.

        `config` is needed if the env or a policy uses your code or files.
        """
        from basicgym_cli.ope.oracle import Oracle
        from basicgym_cli.workflows.late_targets import attached

        known = attached(self, source_of(config))
        known.rebuilt.require_env()
        return Oracle(self, target, known)

    def replay(self, episode: int, config: ConfigLike | None = None) -> dict[str, Array]:
        """Simulate the episode with this number again, and check it against the stored one.

        The arrays are those of `to_numpy`, less the targets', plus what the log leaves out: hidden
        components, and a built-in env's `state` and `expected_reward`. `config` is needed if the
        env or the behaviour uses your code or files.
        """
        from basicgym_cli.workflows.episode import replay_episode

        return replay_episode(self, episode, source_of(config))

    @property
    def action_context(self) -> Array | None:
        """The vector behind each of BasicEnv's discrete actions, as (action, component)."""
        import numpy as np

        context = self.metadata.action_context
        return None if context is None else np.array(context)

    def to_scope_rl(
        self, targets: Sequence[str] | None = None, bandwidth: float = 1.0, discounted: bool = True
    ) -> tuple[Any, Any]:
        """SCOPE-RL's `logged_dataset` and `input_dict`.

        `bandwidth` is that of its kernel. `discounted` folds gamma into the rewards, which
        suits all of its estimators; only its value learners need the plain ones.
        """
        from basicgym_cli.interop.to_scope_rl import Options, dataset_inputs

        return dataset_inputs(self, Options(targets, bandwidth, discounted))


class Suite(Sequence[Dataset]):
    """The datasets of a sweep or of variants, by position or by name: `suite["medium"]`.

    A loop gives the datasets, and each has its swept values in `swept`.
    """

    def __init__(self, folder: Address | Location) -> None:
        self.location = Location.of(folder)
        self.metadata = read_suite(self.location)
        self.manifest = self.metadata.document
        self._members = members(self.location)
        self._positions = {place.name: i for i, (place, _) in enumerate(self._members)}

    @property
    def names(self) -> list[str]:
        """The datasets' names, which are those of their folders."""
        return list(self._positions)

    def items(self) -> Iterator[tuple[str, Dataset]]:
        """Each name with its dataset."""
        return zip(self._positions, self, strict=True)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def _repr_html_(self) -> str:
        return notebook.suite_html(self.location, self.names)

    @property
    def path(self) -> str:
        return str(self.location)

    def __repr__(self) -> str:
        return f"<Suite {self.location}: {len(self)} datasets>"

    def __len__(self) -> int:
        return len(self._members)

    @overload
    def __getitem__(self, index: int | str) -> Dataset: ...
    @overload
    def __getitem__(self, index: slice) -> list[Dataset]: ...
    def __getitem__(self, index: int | str | slice) -> Dataset | list[Dataset]:
        if isinstance(index, str):
            if index not in self._positions:
                raise KeyError(f"there is no dataset {index!r}. {nearest(index, self.names)}")
            index = self._positions[index]
        if isinstance(index, slice):
            return [Dataset(*member) for member in self._members[index]]
        return Dataset(*self._members[index])

    def __iter__(self) -> Iterator[Dataset]:
        return (Dataset(*member) for member in self._members)

    def to_scope_rl(
        self, targets: Sequence[str] | None = None, bandwidth: float = 1.0, discounted: bool = True
    ) -> tuple[Any, Any]:
        """SCOPE-RL's `MultipleLoggedDataset` and `MultipleInputDict`, with a dataset's options."""
        from basicgym_cli.interop.to_scope_rl import Options, suite_inputs

        return suite_inputs(list(self), Options(targets, bandwidth, discounted))


def load(path: Address) -> Dataset:
    """Open a dataset in a folder or at an address such as s3://bucket/name."""
    return Dataset(path)


def load_suite(path: Address) -> Suite:
    """Open the suite that a config with `sweep` or `variants` made."""
    return Suite(path)


def load_any(path: Address | Location) -> Dataset | Suite:
    location = Location.of(path)
    return Suite(location) if is_suite(location) else Dataset(location)


def datasets_of(data: Address | Dataset | Sequence[Address | Dataset | Suite]) -> list[Dataset]:
    found = load_any(data) if isinstance(data, str | os.PathLike) else data
    if isinstance(found, Dataset):
        return [found]
    if not isinstance(found, Sequence | Iterator | ValuesView):
        raise UsageError(f"expected datasets, suites or their paths, not {type(found).__name__}")
    return [dataset for one in found for dataset in datasets_of(one)]


def from_pandas(
    frame: pd.DataFrame,
    out: Address,
    *,
    n_actions: int | None = None,
    action_low: ArrayLike | None = None,
    action_high: ArrayLike | None = None,
    gamma: float = 1.0,
    n_states: int | None = None,
    force: bool = False,
) -> Dataset:
    """Store real logs, given in a dataset's columns, so that the estimators can run on them.

    Give `n_actions`, or the bounds of continuous actions. `n_states` is the number of values of a
    whole-number `obs`, if the logs may lack the highest. docs/real-logs.md lists the columns.
    """
    from basicgym_cli.interop.from_pandas import read_frame
    from basicgym_cli.workflows.imported import publish

    logs = read_frame(frame, n_actions, (action_low, action_high), n_states)
    publish(logs, gamma, Location.of(out), force)
    return Dataset(out)
