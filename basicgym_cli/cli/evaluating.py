"""The commands that value policies: from their env, or from logs."""

from typing import TYPE_CHECKING, Annotated

import typer

from basicgym_cli.cli.options import AsJson, ConfigFile, DatasetPath, Force, Overrides, Workers
from basicgym_cli.cli.terminal import TerminalProgress, show, show_json, table, tell
from basicgym_cli.core.addresses import local_path
from basicgym_cli.dataset import tables

if TYPE_CHECKING:
    from basicgym_cli.ope.evaluation import Evaluation, Request
    from basicgym_cli.reports.output_file import OutputFile

Estimators = Annotated[
    list[str] | None,
    typer.Option(
        "--estimator",
        metavar="NAME_OR_REF",
        help="tis, pdis, sntis, snpdis, dm, dr, sndr, mis, drl, magic, or your own file.py:fn; "
        "repeatable. [default: all of ours]",
    ),
]
TargetsConfig = Annotated[
    str | None,
    typer.Option(
        "--config",
        metavar="CONFIG",
        help="Value this config's targets on the stored rows. Its env must have made them.",
    ),
]
Pscore = Annotated[
    str, typer.Option(metavar="WHICH", help="logged, or estimated from the logged actions.")
]
AllowUncovered = Annotated[
    bool,
    typer.Option("--allow-uncovered", help="Weigh also targets that the behaviour does not cover."),
]
Intervals = Annotated[
    str,
    typer.Option(metavar="WHICH", help="supported, where the logs bear them out; or all."),
]
Csv = Annotated[
    str | None, typer.Option("--csv", metavar="FILE", help="Also write a row per estimate.")
]


def value(
    config: ConfigFile,
    overrides: Overrides = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Print the true values and scores of a config's policies. Nothing is written.

    Example: basicgym value racetrack.yaml --set behavior.epsilon=0.1
    """
    from basicgym_cli.config.source import ConfigSource
    from basicgym_cli.execution.executor import Executor
    from basicgym_cli.workflows.value import config_values

    source = ConfigSource(config, overrides or (), optional=("episodes",))
    found = config_values(source, Executor(workers, None, TerminalProgress()))
    if as_json:
        documents = [{n: truth.as_json() for n, truth in own.items()} for own in found.values()]
        show_json(dict(zip(found, documents, strict=True)) if documents[1:] else documents[0])
        return
    gammas = {variant.name: variant.config.gamma for variant in source.variants}
    texts = {name: table(tables.values(own, gammas[name])) for name, own in found.items()}
    show("\n\n".join(f"{name}\n{text}" if len(texts) > 1 else text for name, text in texts.items()))


def _request(
    estimators: list[str] | None,
    config: str | None,
    overrides: list[str] | None,
    workers: int | None,
    pscore: str,
    allow_uncovered: bool,
    intervals: str,
) -> Request:
    from basicgym_cli.evaluating import request_for
    from basicgym_cli.execution.executor import Executor

    options = {"pscore": pscore, "allow_uncovered": allow_uncovered, "intervals": intervals}
    executor = Executor(workers, None, TerminalProgress())
    return request_for(estimators, None, config, overrides or (), executor, options)


def _csv_file(csv: str | None, force: bool) -> OutputFile | None:
    from basicgym_cli.reports.output_file import OutputFile

    mark = b"dataset,target,estimator,"
    return OutputFile(local_path(csv), "table of estimates", mark, force) if csv else None


def _write_csv(file: OutputFile | None, evaluation: Evaluation) -> None:
    if file:
        from basicgym_cli.ope.frames import estimates_csv

        tell(f"wrote {file.write(estimates_csv(evaluation))}")


def evaluate(
    path: DatasetPath,
    estimators: Estimators = None,
    config: TargetsConfig = None,
    overrides: Overrides = None,
    pscore: Pscore = "logged",
    allow_uncovered: AllowUncovered = False,
    intervals: Intervals = "supported",
    csv: Csv = None,
    force: Force = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Score off-policy estimators against the true values.

    Example: basicgym evaluate datasets/ope_benchmark --estimator dr --estimator mine.py:fn
    """
    from basicgym_cli.api import datasets_of
    from basicgym_cli.reports.ope_tables import evaluation_tables

    datasets, file = datasets_of(path), _csv_file(csv, force)
    request = _request(estimators, config, overrides, workers, pscore, allow_uncovered, intervals)
    evaluation = request.evaluate(request.cases(datasets))
    for note in evaluation.notes:
        tell(f"note: {note}")
    _write_csv(file, evaluation)
    if as_json:
        show_json(evaluation.as_json())
    else:
        titled = evaluation_tables(evaluation)
        show("\n\n".join(f"{title}\n{table(rows)}" for title, rows in titled))


def report(
    path: DatasetPath,
    out: Annotated[
        str | None,
        typer.Option("--out", "-o", metavar="FILE", help="[default: <dataset name>.html]"),
    ] = None,
    estimators: Estimators = None,
    config: TargetsConfig = None,
    overrides: Overrides = None,
    pscore: Pscore = "logged",
    allow_uncovered: AllowUncovered = False,
    intervals: Intervals = "supported",
    csv: Csv = None,
    force: Force = False,
    workers: Workers = None,
) -> None:
    """Write one HTML page that needs no network.

    Example: basicgym report datasets/racetrack -o racetrack.html
    """
    from basicgym_cli.api import load_any
    from basicgym_cli.functions import report_path, report_writer

    write_report = report_writer()
    data, file = load_any(path), _csv_file(csv, force)
    page = report_path(data, out)
    request = _request(estimators, config, overrides, workers, pscore, allow_uncovered, intervals)
    _write_csv(file, write_report(data, page, force, request))
    show(str(page))
