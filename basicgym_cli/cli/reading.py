"""The commands that start from a dataset."""

from typing import Annotated

import typer

from basicgym_cli.cli.options import AsJson, DatasetPath, Overrides, Workers
from basicgym_cli.cli.terminal import TerminalProgress, show, show_json, table, tell
from basicgym_cli.core.addresses import local_path, without_home
from basicgym_cli.core.errors import DatasetError, UsageError, require
from basicgym_cli.report import tables


def inspect(path: DatasetPath, as_json: AsJson = False) -> None:
    """Summarise a dataset or a suite, from its manifest alone.

    Example: basicgym inspect datasets/continuous
    """
    from basicgym_cli.dataset.manifest import members, read_manifest, read_top
    from basicgym_cli.dataset.models import Manifest
    from basicgym_cli.dataset.store import Location

    location = Location.of(path)
    top = read_top(location)
    document = top.document
    if isinstance(top, Manifest):
        parts = [tables.overview(top), tables.members(top), tables.true_values(top)]
    else:
        manifests = {member.name: read_manifest(member) for member, _ in members(location)}
        for entry in document["datasets"]:
            entry |= {
                key: manifests[entry["name"]].document[key]
                for key in (
                    "spaces",
                    "summary",
                    "true_values",
                    "coverage",
                    "findings",
                    "references",
                    "solved",
                )
                if key in manifests[entry["name"]].document
            }
        parts = [tables.shared_overview(list(manifests.values())), tables.suite_overview(manifests)]
    if as_json:
        show_json(document)
    else:
        show("\n\n".join(table(part) for part in parts if part))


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
    from basicgym_cli.dataset import integrity
    from basicgym_cli.dataset.store import Location

    if (config and not replay) or (overrides and not config):
        raise UsageError("--config goes with --replay, and --set with --config")
    location = Location.of(path)
    try:
        problems = integrity.problems(location)
    except DatasetError as error:
        problems = [str(error)]
    if replay and not problems:
        from basicgym_cli.config.source import ConfigSource
        from basicgym_cli.execution.executor import Executor
        from basicgym_cli.workflows import replay as replaying

        source = ConfigSource(config, overrides or ()) if config else None
        problems = replaying.replay(location, source, Executor(workers, None, TerminalProgress()))
    problems = list(map(without_home, problems))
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
    if to.lower() != "minari":
        raise UsageError(f"cannot export to {to!r}. Allowed: minari")
    require("minari", "minari")
    from basicgym_cli.api import load
    from basicgym_cli.interop.to_minari import export_minari

    show(str(export_minari(load(path), local_path(out), TerminalProgress())))
