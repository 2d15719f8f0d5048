"""The commands that start from a config. Each imports its engine when it runs."""

import time
from typing import Annotated

import typer

from basicgym_cli.cli.options import AsJson, ConfigFile, Force, Overrides, Workers
from basicgym_cli.cli.terminal import TerminalProgress, show, show_json, tell
from basicgym_cli.core.startup import importing
from basicgym_cli.core.wording import without_home
from basicgym_cli.dataset.tables import size


def generate(
    config: ConfigFile,
    out: Annotated[
        str | None,
        typer.Option(
            "--out",
            "-o",
            metavar="DIR",
            help="A folder, or s3://... [default: datasets/<config stem>]",
        ),
    ] = None,
    overrides: Overrides = None,
    workers: Workers = None,
    force: Force = False,
    locked: Annotated[
        bool, typer.Option("--locked", help="Fail unless the result matches the lock file.")
    ] = False,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Ray cluster, or on 'local'.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a dataset, or a suite of them.

    Example: basicgym generate continuous.yaml --set episodes=1e6 -o datasets/large
    """
    with importing():
        from basicgym_cli.config.source import ConfigSource
        from basicgym_cli.dataset.manifest import read_top
        from basicgym_cli.dataset.store import Location
        from basicgym_cli.execution.executor import Executor
        from basicgym_cli.functions import default_output
        from basicgym_cli.workflows import generate as run

    started = time.monotonic()
    source = ConfigSource(config, overrides or ())
    location = Location.of(out or default_output(config))
    made = run.generate(source, location, Executor(workers, ray, TerminalProgress()), force, locked)
    tell(f"done in {time.monotonic() - started:.1f} s" if made else "up to date: nothing to do")
    top = read_top(location).document
    if as_json:
        keys = ("episodes", "rows", "digest", "true_values", "datasets")
        show_json(
            {"path": str(location), "up_to_date": not made}
            | {key: top[key] for key in keys if key in top}
        )
    else:
        suite = f"a suite of {len(top['datasets']):,}, " if "datasets" in top else ""
        show(
            f"{without_home(str(location))}: {suite}{top['episodes']:,} episodes, "
            f"{top['rows']:,} rows, digest {top['digest']}"
        )


def check(config: ConfigFile, overrides: Overrides = None) -> None:
    """Validate a config, test your code on a few episodes, and estimate the run.

    Example: basicgym check custom.yaml
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.workflows import check as checks

    findings = checks.check(ConfigSource(config, overrides or ()))
    for problem in findings.problems:
        show(f"problem: {problem}")
    if findings.problems:
        raise typer.Exit(1)
    rows, stored, seconds = findings.estimate
    suite = f"{findings.datasets:,} datasets, " if findings.datasets > 1 else ""
    show(
        f"ok: {suite}about {rows:,.0f} rows, {size(stored)} and "
        f"{seconds:,.1f} s on one core, true values aside"
    )


def lock(config: ConfigFile, overrides: Overrides = None, workers: Workers = None) -> None:
    """Write <config stem>.lock.json: the digests and true values, to commit.

    Example: basicgym lock continuous.yaml && basicgym generate continuous.yaml --locked
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.workflows.lock import write_lock

    source = ConfigSource(config, overrides or ())
    show(str(write_lock(source, Executor(workers, None, TerminalProgress()))))
