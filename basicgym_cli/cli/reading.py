"""The commands that start from a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from basicgym_cli.cli.options import AsJson, DatasetPath, Force, Overrides, Workers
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
        parts = [tables.overview(top), tables.true_values(top)]
    else:
        manifests = {member.name: read_manifest(member) for member, _ in members(location)}
        for entry in document["datasets"]:
            entry |= {
                key: manifests[entry["name"]].document[key]
                for key in ("spaces", "summary", "true_values", "coverage", "findings")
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


def evaluate(
    path: DatasetPath,
    estimators: Annotated[
        list[str] | None,
        typer.Option(
            "--estimator",
            metavar="NAME_OR_REF",
            help="tis, pdis, sntis, snpdis, dm, dr, sndr, or your own file.py:fn; "
            "repeatable. [default: all seven]",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score off-policy estimators against the true values.

    Example: basicgym evaluate datasets/ope_benchmark --estimator dr --estimator mine.py:fn
    """
    from basicgym_cli.api import datasets_of
    from basicgym_cli.ope.evaluation import evaluate_all

    evaluation = evaluate_all(datasets_of(path), estimators)
    for note in evaluation.notes:
        tell(f"note: {note}")
    if as_json:
        show_json(
            {
                "estimates": evaluation.estimates,
                "metrics": evaluation.metrics,
                "notes": evaluation.notes,
            }
        )
    else:
        show(
            "\n\n".join(
                f"{title}\n{table(rows)}"
                for title, rows in tables.evaluation(evaluation.estimates, evaluation.metrics)
            )
        )


def report(
    path: DatasetPath,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="FILE", help="[default: <dataset name>.html]"),
    ] = None,
    force: Force = False,
) -> None:
    """Write one HTML page that needs no network.

    Example: basicgym report datasets/racetrack -o racetrack.html
    """
    for module in ("matplotlib", "jinja2"):
        require(module, "report")
    from basicgym_cli.api import load_any
    from basicgym_cli.report.page import write_report

    data = load_any(path)
    file = local_path(out) if out else Path(f"{data.location.name}.html")
    show(str(write_report(data, file, force)))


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
