"""The commands that start from a dataset."""

from typing import Annotated

import typer

from basicgym_cli.cli.options import AsJson, DatasetPath, Overrides, Workers
from basicgym_cli.cli.terminal import TerminalProgress, show, show_json, table, tell
from basicgym_cli.core.addresses import local_path


def inspect(path: DatasetPath, as_json: AsJson = False) -> None:
    """Summarise a dataset or a suite, from its manifest alone.

    Example: basicgym inspect datasets/continuous
    """
    from basicgym_cli.dataset.inspection import inspection
    from basicgym_cli.dataset.store import Location

    found = inspection(Location.of(path))
    if as_json:
        show_json(found.document)
    else:
        show("\n\n".join(map(table, found.tables)))


def verify(
    path: DatasetPath,
    replay: Annotated[
        bool, typer.Option("--replay", help="Also simulate again and compare.")
    ] = False,
    config: Annotated[
        str | None,
        typer.Option(
            "--config",
            metavar="CONFIG",
            help="The config, for a replay that needs your code or files.",
        ),
    ] = None,
    overrides: Overrides = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Check every file against the manifest.

    Example: basicgym verify datasets/custom --replay --config custom.yaml
    """
    from basicgym_cli.dataset.store import Location
    from basicgym_cli.workflows import verify as verifying

    location, progress = Location.of(path), TerminalProgress()
    problems = verifying.verify(
        location, replay, config, overrides or (), workers, progress
    ).problems
    if as_json:
        show_json({"path": str(location), "ok": not problems, "problems": problems})
    else:
        show("\n".join(problems) or f"ok: every file matches{', and so does the replay' * replay}")
    if problems:
        tell(f"error: {location} failed verification: {problems[0]}")
        raise typer.Exit(1)


def export(
    path: DatasetPath,
    to: Annotated[str, typer.Option(metavar="FORMAT", help="minari")],
    out: Annotated[
        str, typer.Option("--out", "-o", metavar="DEST", help="The new dataset's folder.")
    ],
) -> None:
    """Convert a dataset to Minari's format.

    Example: basicgym export datasets/cartpole --to minari -o ~/.minari/datasets/cartpole-v0
    """
    from basicgym_cli.dataset.reader import Reader
    from basicgym_cli.interop.to_minari import exporter

    show(str(exporter(to)(Reader(path), local_path(out), TerminalProgress())))
