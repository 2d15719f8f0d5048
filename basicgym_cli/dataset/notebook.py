"""Datasets and suites as a notebook shows them, from their manifests alone."""

import html
from collections.abc import Sequence

from basicgym_cli.dataset import tables
from basicgym_cli.dataset.manifest import read_manifest
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.dataset.store import Location

_MOST_MEMBERS = 30
# Jupyter typesets $...$ as mathematics, except below these classes.
_FRAME = '<div class="tex2jax_ignore mathjax_ignore"><b>{}</b>{}</div>'


def _row(cells: list[str], headings: int) -> str:
    tags = ["th"] * headings + ["td"] * (len(cells) - headings)
    shown = (
        f'<{tag} style="text-align: left">{html.escape(cell)}</{tag}>'
        for tag, cell in zip(tags, cells, strict=True)
    )
    return f"<tr>{''.join(shown)}</tr>"


def _page(title: str, facts: tables.Table, *titled: tables.Table) -> str:
    parts = [[_row(row, 1) for row in facts]]
    parts += [[_row(t[0], len(t[0])), *(_row(row, 0) for row in t[1:])] for t in titled if t]
    return _FRAME.format(html.escape(title), "".join(f"<table>{''.join(p)}</table>" for p in parts))


def dataset_html(dataset: Reader) -> str:
    manifest, title = dataset.metadata, f"Dataset {dataset.location.name}"
    if dataset.n_episodes != manifest.episodes:
        title += f": {dataset.n_episodes:,} episodes selected. The figures describe the whole"
    fields = [*dataset.fields, *manifest.info_columns]
    facts = [*tables.overview(manifest), ["fields", tables.brief(", ".join(fields), 500)]]
    return _page(title, facts, tables.members(manifest), tables.true_values(manifest))


def suite_html(folder: Location, names: Sequence[str]) -> str:
    manifests = {name: read_manifest(folder / name) for name in names[:_MOST_MEMBERS]}
    title = f"Suite {folder.name}: {len(names):,} datasets"
    if len(names) > len(manifests):
        title += f", of which these are the first {len(manifests)}"
    shared = tables.shared_overview(list(manifests.values()))
    return _page(title, shared, tables.suite_overview(manifests))
