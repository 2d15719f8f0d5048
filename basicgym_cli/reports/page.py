"""The HTML report: what goes on it, and how much of the data it reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from basicgym_cli.api import Dataset, Suite, datasets_of
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.dataset import tables
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.evaluation import Case, Evaluation, Request
from basicgym_cli.reports.data_plots import data_pictures
from basicgym_cli.reports.drawing import Picture, styled
from basicgym_cli.reports.metric_plots import MOST_TARGETS, metric_pictures
from basicgym_cli.reports.ope_plots import estimate_pictures, weight_pictures
from basicgym_cli.reports.ope_tables import estimates_table, evaluation_tables
from basicgym_cli.reports.output_file import OutputFile

_SAMPLE_ROWS, _SAMPLE_BYTES = 500_000, 256 << 20
_SUITE_ROWS = 10_000_000  # summed over targets
_MARK = b'<meta name="generator" content="basicgym">'


@dataclass
class Section:
    title: str
    lead: str = ""
    facts: tables.Table = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[tuple[str, list[list[str]]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _share(case: Case, share: float) -> Case:
    """Episodes are independent, so the first ones are as good a sample as any."""
    dataset = case.dataset
    count = max(2, math.ceil(share * dataset.n_episodes))
    return case if count >= dataset.n_episodes else Case(dataset.select(slice(count)), case.targets)


def _evaluated(cases: Sequence[Case], request: Request) -> Evaluation:
    return request.evaluate(cases) if any(case.targets for case in cases) else Evaluation()


def _dataset_sections(case: Case, title: str, request: Request) -> tuple[list[Section], Evaluation]:
    dataset, manifest = case.dataset, case.dataset.metadata
    most = min(_SAMPLE_ROWS, _SAMPLE_BYTES / row_bytes(list(dataset.fields.values())))
    sample = _share(case, most * manifest.episodes / (manifest.rows * dataset.n_episodes))
    lead = f"Figures and estimates use all {dataset.n_episodes:,} episodes."
    if sample is not case:
        lead = (
            "Figures and estimates use a sample of whole episodes: "
            f"the first {sample.dataset.n_episodes:,} of {dataset.n_episodes:,}."
        )
    episodes, evaluation = Episodes(sample.dataset), _evaluated([sample], request)
    numbers = [("Members", tables.members(manifest)), ("True values", tables.true_values(manifest))]
    numbers = [(name, rows) for name, rows in numbers if rows]
    pictures = list(data_pictures(episodes))
    sections = [Section(title, lead, tables.overview(manifest), pictures, numbers)]
    if case.targets:
        pictures = [
            *weight_pictures(episodes, case.targets),
            *estimate_pictures(evaluation.estimates),
        ]
        numbers = [estimates_table(evaluation.estimates)] if evaluation.estimates else []
        sections.append(
            Section("Off-policy evaluation", "", [], pictures, numbers, evaluation.notes)
        )
    return sections, evaluation


def _suite_sections(cases: Sequence[Case], request: Request) -> tuple[list[Section], Evaluation]:
    manifests = {case.dataset.location.name: case.dataset.metadata for case in cases}
    work = sum(case.dataset.metadata.rows * len(case.targets) for case in cases)
    # One share for all, so that a sweep over `episodes` keeps its shape.
    share = min(1.0, _SUITE_ROWS / max(work, 1))
    evaluation = _evaluated([_share(case, share) for case in cases], request)
    section = Section(
        f"{len(cases):,} datasets", "There are no targets, so there are no errors to plot."
    )
    section.notes = list(dict.fromkeys(str(f) for one in manifests.values() for f in one.findings))
    if evaluation.estimates:
        section.pictures = list(metric_pictures(evaluation.estimates))
        section.notes += evaluation.notes
        section.tables = evaluation_tables(evaluation)
        section.lead = "Estimates use all episodes of every dataset."
        if share < 1:
            section.lead = (
                "Estimates use a sample of whole episodes: "
                f"the first {100 * share:.2g}% of each dataset."
            )
        if len({row.target for row in evaluation.estimates}) > MOST_TARGETS:
            section.lead += f" Figures show the first {MOST_TARGETS} targets, and tables all."
    section.tables.insert(0, ("Datasets", tables.suite_overview(manifests)))
    title = f"The first dataset: {cases[0].dataset.location.name}"
    return [section, *_dataset_sections(cases[0], title, request)[0]], evaluation


def write_report(
    data: Dataset | Suite, out: Path, force: bool, request: Request | None = None
) -> Evaluation:
    """Gives the estimates that the page shows."""
    file, request = OutputFile(out, "report", _MARK, force), request or Request()
    cases = request.cases(datasets_of(data))
    with styled():
        sections, evaluation = (
            _suite_sections(cases, request)
            if isinstance(data, Suite)
            else _dataset_sections(cases[0], "The data", request)
        )
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True
    )
    file.write(template.render(name=data.location.name, sections=sections))
    return evaluation
