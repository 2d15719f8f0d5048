"""The Python interface."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from basicgym_cli.core.addresses import local_path
from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.manifest import is_suite, members, read_suite
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.dataset.store import Location

if TYPE_CHECKING:
    import pandas as pd

Address = str | os.PathLike[str]


class Dataset(Reader):
    """A stored dataset. Rows are read when they are asked for."""

    def to_d3rlpy(self) -> Any:
        """A d3rlpy ReplayBuffer that holds every transition."""
        from basicgym_cli.interop.to_d3rlpy import replay_buffer

        return replay_buffer(self)

    def to_scope_rl(
        self, targets: Sequence[str] | None = None, bandwidth: float = 1.0, discounted: bool = False
    ) -> tuple[Any, Any]:
        """SCOPE-RL's `logged_dataset` and `input_dict`.

        `bandwidth` is that of its kernel. `discounted` folds gamma into the rewards, which its
        distributional estimators need when gamma is below 1.
        """
        from basicgym_cli.interop.to_scope_rl import Options, dataset_inputs

        return dataset_inputs(self, Options(targets, bandwidth, discounted))


class Suite(Sequence[Dataset]):
    """The datasets of a sweep. Each has its swept values in `swept`."""

    def __init__(self, folder: Address | Location) -> None:
        self.location = Location.of(folder)
        self.metadata = read_suite(self.location)
        self.manifest = self.metadata.document
        self._members = members(self.location)

    @property
    def path(self) -> str:
        return str(self.location)

    def __repr__(self) -> str:
        return f"<Suite {self.location}: {len(self)} datasets>"

    def __len__(self) -> int:
        return len(self._members)

    @overload
    def __getitem__(self, index: int) -> Dataset: ...
    @overload
    def __getitem__(self, index: slice) -> list[Dataset]: ...
    def __getitem__(self, index: int | slice) -> Dataset | list[Dataset]:
        if isinstance(index, slice):
            return [Dataset(*member) for member in self._members[index]]
        return Dataset(*self._members[index])

    def __iter__(self) -> Iterator[Dataset]:
        return (Dataset(*member) for member in self._members)

    def to_scope_rl(
        self, targets: Sequence[str] | None = None, bandwidth: float = 1.0, discounted: bool = False
    ) -> tuple[Any, Any]:
        """SCOPE-RL's MultipleLoggedDataset and MultipleInputDict."""
        from basicgym_cli.interop.to_scope_rl import Options, suite_inputs

        return suite_inputs(list(self), Options(targets, bandwidth, discounted))


def load(path: Address) -> Dataset:
    """Open a dataset in a folder or at an address such as s3://bucket/name."""
    return Dataset(path)


def load_suite(path: Address) -> Suite:
    return Suite(path)


def load_any(path: Address | Location) -> Dataset | Suite:
    location = Location.of(path)
    return Suite(location) if is_suite(location) else Dataset(location)


def datasets_of(data: "Address | Dataset | Sequence[Dataset]") -> list[Dataset]:
    found = load_any(data) if isinstance(data, str | os.PathLike) else data
    return [found] if isinstance(found, Dataset) else list(found)


def default_output(config: object) -> str:
    if not isinstance(config, str | os.PathLike):
        raise UsageError("a config that is not a file needs `out`, the folder to write")
    return os.path.join("datasets", local_path(config).stem)


def generate(
    config: Address | Mapping[str, Any],
    out: Address | None = None,
    *,
    set: Mapping[str, Any] | Sequence[str] = (),
    workers: int | None = None,
    force: bool = False,
    locked: bool = False,
    ray: str | None = None,
) -> Dataset | Suite:
    """Write a dataset, or a suite if the config has a sweep. Options are as in the command."""
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.workflows import generate as run

    source = ConfigSource(config, set)
    location = Location.of(default_output(config) if out is None else out)
    run.generate(source, location, Executor(workers, ray), force, locked)
    return load_any(location)


def evaluate(
    data: "Address | Dataset | Sequence[Dataset]",
    estimators: Sequence[Any] | Mapping[str, Any] | None = None,
) -> "pd.DataFrame":
    """A row per dataset, target and estimator. `attrs` holds the `metrics` across them and `notes`.

    An estimator is one of our names, a reference such as "file.py:fn", or a function
    `fn(dataset, target_name)`. Your own are scored beside ours, unless you name some of ours.
    A dict gives your own their names.
    """
    from basicgym_cli.ope.evaluation import evaluate_all

    return evaluate_all(datasets_of(data), estimators).to_pandas()
