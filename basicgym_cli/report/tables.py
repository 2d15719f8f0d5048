"""Manifests and estimates as rows of text, for the terminal and for the page."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from basicgym_cli.core.types import Json

if TYPE_CHECKING:  # `--help` starts without pydantic's models
    from basicgym_cli.dataset.models import Manifest, Spread

Table = list[list[str]]


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e10 else f"{value:.4g}"


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def brief(value: Any, most: int = 70) -> str:
    """A config value on one short line."""
    if isinstance(value, dict):
        head = next((value[key] for key in ("type", "id", "class") if key in value), "")
        rest = [
            f"{k}={brief(v)}" for k, v in value.items() if v is not head and v not in (None, {})
        ]
        text = f"{head}({', '.join(rest)})" if rest else str(head)
    else:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= most else text[: most - 3] + "..."


def space_text(space: Json) -> str:
    match space["type"]:
        case "box":
            low, high = space["low"], space["high"]
            bounds = (
                f" in [{low:.4g}, {high:.4g}]"
                if all(isinstance(b, int | float) for b in (low, high))
                else ""
            )
            return f"Box{tuple(space['shape'])} {space['dtype']}{bounds}"
        case "discrete":
            return f"Discrete({space['n']})"
        case "multi_discrete":
            return f"MultiDiscrete({brief(space['nvec'])})"
        case "multi_binary":
            return f"MultiBinary{tuple(space['shape'])}"
        case "dict":
            parts = zip(space["keys"], map(space_text, space["spaces"]), strict=True)
            return "{" + ", ".join(f"{key}: {text}" for key, text in parts) + "}"
    return f"({', '.join(map(space_text, space['spaces']))})"


def _spread(part: Spread) -> str:
    return ", ".join(f"{name} {number(value)}" for name, value in part)


def overview(manifest: Manifest) -> Table:
    config, spaces, summary = manifest.config, manifest.spaces, manifest.summary
    labels = f", labelled {brief(spaces.action_labels)}" if spaces.action_labels else ""
    stored = sum(entry.bytes for entry in manifest.files)
    files = f"{len(manifest.files)} file{'s' * (len(manifest.files) > 1)}"
    return [
        ["env", str(config["env"].get("id") or config["env"]["class"])],
        ["behavior", brief(config["behavior"])],
        ["observations", space_text(spaces.observation)],
        ["actions", space_text(spaces.action) + labels],
        [
            "size",
            f"{manifest.episodes:,} episodes, {manifest.rows:,} rows, {size(stored)} in {files}",
        ],
        ["return", f"{_spread(summary.returns)} (undiscounted)"],
        ["length", _spread(summary.length)],
        ["ends", ", ".join(f"{count:,} {how}" for how, count in summary.ends)],
        ["digest", manifest.digest],
        *([finding.kind, finding.message] for finding in manifest.findings),
    ]


def shared_overview(manifests: Sequence[Manifest]) -> Table:
    """What a suite's datasets have in common, and the findings of any of them."""
    first, *others = map(overview, manifests)
    shared = [row for row in first if all(row in other for other in others)]
    findings = dict.fromkeys(finding for manifest in manifests for finding in manifest.findings)
    return shared + [row for f in findings if (row := [f.kind, f.message]) not in shared]


def _overlap(manifest: Manifest, name: str) -> str:
    if name in manifest.coverage and not manifest.coverage[name].covered:
        return "not covered"
    return number(manifest.summary.effective_sample_size.get(name))


def true_values(manifest: Manifest) -> Table:
    header = [
        "policy",
        f"true value (gamma {manifest.gamma:g})",
        "stderr",
        "method",
        "effective episodes",
    ]
    rows = [
        [
            name,
            f"{truth.value:.6g}",
            number(truth.stderr),
            truth.method,
            _overlap(manifest, name),
        ]
        for name, truth in manifest.true_values.items()
    ]
    return [header, *rows] if rows else []


def suite_overview(manifests: dict[str, Manifest]) -> Table:
    policies = list(
        dict.fromkeys(name for manifest in manifests.values() for name in manifest.true_values)
    )
    rows = [
        [
            "dataset",
            "episodes",
            "rows",
            "return",
            "length",
            "terminated",
            *(f"{name}{' (ESS)' * (name != 'behavior')}" for name in policies),
        ]
    ]
    for name, manifest in manifests.items():
        summary, truths = manifest.summary, manifest.true_values
        means = [number(summary.returns.mean), number(summary.length.mean)]
        values = [
            number(truths[policy].value if policy in truths else None)
            + (f" ({_overlap(manifest, policy)})" if policy != "behavior" else "")
            for policy in policies
        ]
        ended = f"{summary.ends.terminated / manifest.episodes:.0%}"
        rows.append([name, f"{manifest.episodes:,}", f"{manifest.rows:,}", *means, ended, *values])
    return rows


def records(rows: Sequence[Json], columns: Sequence[str]) -> Table:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else number(value)

    return [list(columns), *([cell(row.get(column)) for column in columns] for row in rows)]


_ESTIMATE_COLUMNS = ("target", "estimator", "estimate", "ci_low", "ci_high", "true_value")
_SHORT = {
    "true_stderr": "truth_se",
    "effective_sample_size": "least_ess",
    "rank_correlation": "rank_corr",
}


def evaluation(estimates: Sequence[Json], metrics: Sequence[Json]) -> list[tuple[str, Table]]:
    """Titled tables: the estimates if there is one dataset, and the metrics of each setting."""
    tables = []
    if len({row["dataset"] for row in estimates}) == 1:
        tables.append(("Estimates, with 95% intervals", records(estimates, _ESTIMATE_COLUMNS)))
    for setting in dict.fromkeys(row["setting"] for row in metrics):
        rows = [row for row in metrics if row["setting"] == setting]
        used = dict.fromkeys(k for row in rows for k, value in row.items() if value is not None)
        # Text has room for one k of each; the JSON has the others.
        sharpe = [key for key in used if key in ("sharpe_ratio@2", "sharpe_ratio@3")][-1:]
        shown = [k for k in used if k != "setting" and ("@" not in k or k in ("regret@1", *sharpe))]
        table = records(
            rows, sorted(shown, key=lambda key: key in ("true_stderr", "effective_sample_size"))
        )
        table[0] = [_SHORT.get(name, name) for name in table[0]]
        tables.append(("Metrics" if setting == "all" else f"Metrics for {setting}", table))
    return tables
