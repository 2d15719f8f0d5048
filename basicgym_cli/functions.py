"""The commands as Python functions. One raises where its command would exit with an error."""

from __future__ import annotations  # so that inspect.signature needs no optional library

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from basicgym_cli.api import Address, Dataset, Suite, executor_for, load_any
from basicgym_cli.core.addresses import local_path
from basicgym_cli.core.errors import DatasetError, UsageError, UserCodeError, require
from basicgym_cli.core.progress import VisibleProgress
from basicgym_cli.core.types import ConfigLike, Overrides
from basicgym_cli.dataset.store import Location
from basicgym_cli.evaluating import request_for
from basicgym_cli.workflows import verify as verifying

if TYPE_CHECKING:
    from basicgym_cli.workflows.check import Findings

    class Generated(Dataset, Suite):  # type: ignore[misc]
        """Only the config tells which of the two it is, so type checkers allow either use."""

        def __getitem__(self, index: Any) -> Any: ...
        def __iter__(self) -> Iterator[Any]: ...


Data = Address | Dataset | Suite


def default_output(config: object) -> str:
    if not isinstance(config, str | os.PathLike):
        raise UsageError("a config that is not a file needs `out`, the folder to write")
    return os.path.join("datasets", local_path(config).stem)


def _opened(data: Data) -> Dataset | Suite:
    return data if isinstance(data, Dataset | Suite) else load_any(data)


def _location(data: Data) -> Location:
    return data.location if isinstance(data, Dataset | Suite) else Location.of(data)


def init(preset: str, file: Address | None = None, *, force: bool = False) -> Path:
    """Copy a shipped config, with any Python files that it names, and give the config's path.

    `file` is `<preset>.yaml` by default. `bg.list()["presets"]` has the names.
    """
    from basicgym_cli.config.presets import copy_preset

    return copy_preset(preset, None if file is None else os.fspath(file), force)[0]


def generate(
    config: ConfigLike,
    out: Address | None = None,
    *,
    set: Overrides = (),
    workers: int | None = None,
    force: bool = False,
    locked: bool = False,
    ray: str | None = None,
) -> Generated:
    """Write a `Dataset`, or a `Suite` if the config has a sweep or variants, and open it.

    `config` is a YAML file or a dict, and `set` overrides its keys: `{"behavior.epsilon": 0.1}`.
    `out` is `datasets/<config stem>` by default. If it is up to date, nothing runs; if it holds
    another dataset, only `force` replaces that. `locked` demands a match with the lock file.
    `workers` is all cores by default, and `ray` is the address of a cluster.
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.workflows import generate as run

    source = ConfigSource(config, set)
    location = Location.of(default_output(config) if out is None else out)
    run.generate(source, location, Executor(workers, ray, VisibleProgress()), force, locked)
    return load_any(location)  # type: ignore[return-value]


def check(config: ConfigLike, *, set: Overrides = ()) -> Findings:
    """Validate a config and test your code on a few episodes. Nothing is written.

    The result's `estimate` has the run's `rows`, `bytes` and `core_seconds`. A wrong config raises
    a `ConfigError`, and problems in your code a `UserCodeError` that lists them.
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.workflows import check as checks

    findings = checks.check(ConfigSource(config, set))
    if findings.problems:
        raise UserCodeError("\n".join(findings.problems))
    return findings


def lock(config: Address, *, set: Overrides = (), workers: int | None = None) -> Path:
    """Write the config's digests and true values to `<config stem>.lock.json`, and give its path.

    Commit that file, and `generate(config, locked=True)` will insist on the same results.
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.workflows.lock import write_lock

    return write_lock(ConfigSource(config, set), Executor(workers, None, VisibleProgress()))


def inspect(data: Data) -> dict[str, Any]:
    """What `basicgym inspect --json` prints: a manifest, or a suite's index with its summaries."""
    from basicgym_cli.dataset.inspection import inspection

    return inspection(_location(data)).document


def verify(
    data: Data,
    *,
    replay: bool = False,
    config: ConfigLike | None = None,
    set: Overrides = (),
    workers: int | None = None,
) -> verifying.Verdict:
    """Check every file of a dataset or a suite. A `DatasetError` lists whatever is wrong.

    `replay` also simulates the rows again. It needs `config` if they came from your code or files.
    """
    verdict = verifying.verify(_location(data), replay, config, set, workers, VisibleProgress())
    if not verdict.ok:
        raise DatasetError("\n  ".join([f"{verdict.path} failed verification:", *verdict.problems]))
    return verdict


def report(
    data: Data,
    out: Address | None = None,
    *,
    estimators: Sequence[Any] | Mapping[str, Any] | None = None,
    targets: Mapping[str, Any] | Sequence[str] | None = None,
    config: ConfigLike | None = None,
    set: Overrides = (),
    pscore: str = "logged",
    allow_uncovered: bool = False,
    intervals: str = "supported",
    force: bool = False,
    workers: int | None = None,
) -> Path:
    """Write one HTML page about a dataset or a suite, and give its path.

    `out` is `<dataset name>.html` by default, and only `force` replaces a file that is no report.
    The other options are those of `evaluate`.
    """
    write_report = report_writer()
    page = report_path(opened := _opened(data), out)
    options = {"pscore": pscore, "allow_uncovered": allow_uncovered, "intervals": intervals}
    write_report(
        opened,
        page,
        force,
        request_for(estimators, targets, config, set, executor_for(workers), options),
    )
    return page


def report_writer() -> Callable[..., Any]:
    for module in ("matplotlib", "jinja2"):
        require(module, "report")
    from basicgym_cli.reports.page import write_report

    return write_report


def report_path(data: Dataset | Suite, out: Address | None) -> Path:
    return local_path(out) if out else Path(f"{data.location.name}.html")


def export(data: Address | Dataset, out: Address, *, to: str = "minari") -> Path:
    """Write a dataset, or a selection of it, in Minari's format, and give the folder.

    The name of `out` ends in a version, as in `~/.minari/datasets/cartpole-v0`.
    """
    from basicgym_cli.interop.to_minari import exporter

    write = exporter(to)
    dataset = data if isinstance(data, Dataset) else Dataset(_location(data))
    return write(dataset, local_path(out), VisibleProgress())


def list() -> dict[str, dict[str, str]]:
    """The built-in `environments`, `policies`, `bases` and `presets`, each with a line about it."""
    from basicgym_cli.config.catalog import catalog

    return catalog()


def schema() -> dict[str, Any]:
    """The JSON Schema of a config, for editors and validators."""
    from basicgym_cli.config.schema import json_schema

    return json_schema()
