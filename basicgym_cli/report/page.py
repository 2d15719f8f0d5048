"""The HTML report: what goes on it, and how much of the data it reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from basicgym_cli.api import Dataset, Suite
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.spaces import row_bytes
from basicgym_cli.dataset.manifest import refuse_inside_dataset
from basicgym_cli.dataset.store import Location
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.evaluation import Evaluation, evaluate_all
from basicgym_cli.report import tables
from basicgym_cli.report.data_plots import data_pictures
from basicgym_cli.report.drawing import Picture, styled
from basicgym_cli.report.ope_plots import error_pictures, estimate_pictures, weight_pictures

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


def _share(dataset: Dataset, share: float) -> Dataset:
    """Episodes are independent, so the first ones are as good a sample as any."""
    count = max(2, math.ceil(share * dataset.n_episodes))
    return dataset if count >= dataset.n_episodes else dataset.select(range(count))


def _evaluated(datasets: Sequence[Dataset]) -> Evaluation:
    return evaluate_all(datasets) if any(d.metadata.targets for d in datasets) else Evaluation()


def _dataset_sections(dataset: Dataset, title: str) -> list[Section]:
    manifest = dataset.metadata
    most = min(_SAMPLE_ROWS, _SAMPLE_BYTES / row_bytes(list(dataset.fields.values())))
    sample = _share(dataset, most / manifest.rows)
    lead = f"Figures and estimates use all {dataset.n_episodes:,} episodes."
    if sample is not dataset:
        lead = (
            "Figures and estimates use a sample of whole episodes: "
            f"the first {sample.n_episodes:,} of {dataset.n_episodes:,}."
        )
    episodes, evaluation = Episodes(sample), _evaluated([sample])
    truths = [("True values", rows)] if (rows := tables.true_values(manifest)) else []
    sections = [
        Section(title, lead, tables.overview(manifest), list(data_pictures(episodes)), truths)
    ]
    if evaluation.estimates:
        pictures = [*weight_pictures(episodes), *estimate_pictures(evaluation.estimates)]
        numbers = tables.evaluation(evaluation.estimates, [])
        sections.append(
            Section("Off-policy evaluation", "", [], pictures, numbers, evaluation.notes)
        )
    return sections


def _suite_sections(suite: Suite) -> list[Section]:
    datasets = {dataset.location.name: dataset for dataset in suite}
    work = sum(d.metadata.rows * len(d.metadata.targets) for d in datasets.values())
    # One share for all, so that a sweep over `episodes` keeps its shape.
    share = min(1.0, _SUITE_ROWS / max(work, 1))
    evaluation = _evaluated([_share(dataset, share) for dataset in datasets.values()])
    section = Section(
        f"{len(datasets):,} datasets", "There are no targets, so there are no errors to plot."
    )
    section.notes = list(dict.fromkeys(str(f) for d in suite for f in d.metadata.findings))
    if evaluation.estimates:
        swept = [datasets[row["dataset"]].swept for row in evaluation.estimates]
        section.pictures = list(error_pictures(evaluation.estimates, swept))
        section.notes = evaluation.notes
        section.tables = tables.evaluation([], evaluation.metrics)
        section.lead = "Estimates use all episodes of every dataset."
        if share < 1:
            section.lead = (
                "Estimates use a sample of whole episodes: "
                f"the first {100 * share:.2g}% of each dataset."
            )
    section.tables.append(
        ("Datasets", tables.suite_overview({name: d.metadata for name, d in datasets.items()}))
    )
    name, first = next(iter(datasets.items()))
    return [section, *_dataset_sections(first, f"The first dataset: {name}")]


def write_report(data: Dataset | Suite, out: Path, force: bool) -> Path:
    refuse_inside_dataset(Location.of(out))
    if out.is_dir():
        raise UsageError(f"{out} is a folder; name a file, such as report.html")
    if out.is_file() and not force:
        with out.open("rb") as existing:
            if _MARK not in existing.read(500):
                raise UsageError(
                    f"{out} exists and is not a report; name another file, or pass --force"
                )
    with styled():
        sections = (
            _suite_sections(data)
            if isinstance(data, Suite)
            else _dataset_sections(data, "The data")
        )
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text("utf-8"), autoescape=True
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(template.render(name=data.location.name, sections=sections), "utf-8", "replace")
    return out
