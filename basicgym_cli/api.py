"""The Python interface."""

import os
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from typing import TYPE_CHECKING, Any, overload

from basicgym_cli.core.errors import UsageError, nearest
from basicgym_cli.core.progress import VisibleProgress
from basicgym_cli.dataset import notebook
from basicgym_cli.dataset.manifest import is_suite, members, read_suite
from basicgym_cli.dataset.store import Location
from basicgym_cli.interop.conversions import ConfigLike as ConfigLike
from basicgym_cli.interop.conversions import Convertible

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import ArrayLike

    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.dataset.models import TrueValue
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.numerics.arrays import Array
    from basicgym_cli.ope.evaluation import Request
    from basicgym_cli.ope.fitted import Fitted
    from basicgym_cli.ope.oracle import Oracle
    from basicgym_cli.ope.policy import DatasetPolicy

Address = str | os.PathLike[str]
Overrides = Mapping[str, Any] | Sequence[str]


def _source(config: ConfigLike | None, overrides: Overrides = ()) -> "ConfigSource | None":
    from basicgym_cli.config.source import ConfigSource

    if overrides and config is None:
        raise UsageError("--set goes with --config")
    return None if config is None else ConfigSource(config, overrides, optional=("episodes", "env"))


def executor_for(workers: int | None) -> "Executor":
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
    ) -> "Dataset":
        """The dataset as if it had been generated with these targets too. No file changes.

        A target is a policy as in a config, or a live model. Without `targets`, they are those of
        `config`, which is also how your own env or behaviour is passed.
        """
        from basicgym_cli.workflows.late_targets import with_targets

        return with_targets([self], targets, _source(config), executor_for(workers))[0][0]

    def policy(self, name: str, config: ConfigLike | None = None) -> "DatasetPolicy":
        """A target or the "behavior", with `probs`, `sample` and `log_prob` at any observations.

        `config` is needed if the policy uses your code or files.
        """
        from basicgym_cli.ope.policy import DatasetPolicy
        from basicgym_cli.workflows.late_targets import attached

        return DatasetPolicy(name, attached(self, _source(config)).setup(name))

    def fitted(self, target: str) -> "Fitted":
        """The models' `q`, `v` and marginal `ratio` for a target, each with one value per row."""
        from basicgym_cli.ope.fitted import fitted

        return fitted(self, [target])[target]

    def oracle(self, target: str, config: ConfigLike | None = None) -> "Oracle":
        """On a table, a target's exact `q`, `v` and marginal `ratio`, each with one value per row.

        `config` is needed if the env or a policy uses your code or files.
        """
        from basicgym_cli.ope.oracle import Oracle
        from basicgym_cli.workflows.late_targets import attached

        known = attached(self, _source(config))
        known.rebuilt.require_env()
        return Oracle(self, target, known.setup)

    def replay(self, episode: int, config: ConfigLike | None = None) -> "dict[str, Array]":
        """Simulate the episode with this number again, and check it against the stored one.

        The arrays are those of `to_numpy`, less the targets', plus what the log leaves out: hidden
        components, and a built-in env's `state` and `expected_reward`. `config` is needed if the
        env or the behaviour uses your code or files.
        """
        from basicgym_cli.workflows.episode import replay_episode

        return replay_episode(self, episode, _source(config))

    @property
    def action_context(self) -> "Array | None":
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


def datasets_of(data: "Address | Dataset | Sequence[Address | Dataset | Suite]") -> list[Dataset]:
    found = load_any(data) if isinstance(data, str | os.PathLike) else data
    if isinstance(found, Dataset):
        return [found]
    if not isinstance(found, Sequence | Iterator | ValuesView):
        raise UsageError(f"expected datasets, suites or their paths, not {type(found).__name__}")
    return [dataset for one in found for dataset in datasets_of(one)]


def request_for(
    estimators: Sequence[Any] | Mapping[str, Any] | None,
    targets: Mapping[str, Any] | Sequence[str] | None,
    config: ConfigLike | None,
    overrides: Overrides,
    executor: "Executor",
    options: dict[str, Any],
) -> "Request":
    from basicgym_cli.ope.evaluation import Request
    from basicgym_cli.ope.sources import Options

    source = _source(config, overrides)
    return Request(estimators, Options(**options), targets, source, executor)


def evaluate(
    data: "Address | Dataset | Sequence[Address | Dataset | Suite]",
    estimators: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    targets: Mapping[str, Any] | Sequence[str] | None = None,
    config: ConfigLike | None = None,
    set: Overrides = (),
    pscore: str = "logged",
    allow_uncovered: bool = False,
    intervals: str = "supported",
    workers: int | None = None,
) -> "pd.DataFrame":
    """Estimate the targets' values from the logs, and set the true values beside them.

    `data` is a dataset, a suite, the path of either, or a list of those.

    The DataFrame has a row per dataset, target and estimator. Its `attrs` hold `metrics`,
    `target_metrics` and `notes`.

    An estimator is one of our names, a reference such as "file.py:fn", or a function
    `fn(dataset, target_name)` that returns an estimate or `(estimate, low, high)`. Your own are
    scored beside ours, unless you name some of ours. A dict gives your own their names.

    `targets` lists some stored targets, or gives new policies or live models by name. Without it,
    the targets are those of `config`, or else the stored ones.

    `pscore="estimated"` fits the behaviour's probabilities in place of the logged ones.
    `allow_uncovered` also weighs a target that takes actions which the behaviour never takes.
    `intervals="all"` gives an interval even where the logs do not support one.
    """
    from basicgym_cli.ope.frames import estimates_frame

    options = {"pscore": pscore, "allow_uncovered": allow_uncovered, "intervals": intervals}
    request = request_for(estimators, targets, config, set, executor_for(workers), options)
    return estimates_frame(request.evaluate(request.cases(datasets_of(data))))


def metrics(estimates: "pd.DataFrame", by: str | Sequence[str] = ()) -> "pd.DataFrame":
    """Bias, RMSE, coverage and more, from `evaluate`'s rows or any selection of them.

    There is a row per setting, estimator and value of the columns `by`. Naming a swept column
    pools the settings over the others. Unless `by` has "target", the targets are pooled.
    """
    from basicgym_cli.ope.frames import metrics_frame

    return metrics_frame(estimates, by)


def value(
    config: ConfigLike, policy: Any = None, *, set: Overrides = (), workers: int | None = None
) -> "TrueValue":
    """A policy's true `value` in a config's env, with `stderr`, `quantiles` and any `score`.

    `policy` is written as in a config, or is a live d3rlpy or Stable-Baselines3 model, which acts
    greedily, or names one of the config's targets. The default is the config's behaviour.
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.workflows.value import policy_value

    return policy_value(
        ConfigSource(config, set, optional=("episodes",)), policy, executor_for(workers)
    )


def from_pandas(
    frame: "pd.DataFrame",
    out: Address,
    *,
    n_actions: int | None = None,
    action_low: "ArrayLike | None" = None,
    action_high: "ArrayLike | None" = None,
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
