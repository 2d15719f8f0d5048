"""Manifests and estimates as rows of text, for the terminal and for the page."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from basicgym_cli.core.types import Json

if TYPE_CHECKING:  # `--help` starts without pydantic's models
    from basicgym_cli.dataset.models import Manifest, Spread, TrueValue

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


def _scores(manifest: Manifest) -> Table:
    if not (references := manifest.references):
        return []
    ends = (number(round(one.value, 12) + 0.0) for one in (references.low, references.high))
    scale = "0 is a return of {}, and 100 of {}".format(*ends)
    solved = [["solved", f"{key}: {brief(found)}"] for key, found in manifest.solved.items()]
    return [["score", number(manifest.summary.score)], ["references", scale], *solved]


def overview(manifest: Manifest) -> Table:
    config, spaces, summary = manifest.config, manifest.spaces, manifest.summary
    labels = f", labelled {brief(spaces.action_labels)}" if spaces.action_labels else ""
    stored = sum(entry.bytes for entry in manifest.files)
    files = f"{len(manifest.files)} file{'s' * (len(manifest.files) > 1)}"
    return [
        ["env", str(config["env"].get("id") or config["env"]["class"])],
        ["behavior", brief(config["behavior"])],
        ["observations", space_text(spaces.observation)],
        *([["hidden", ", ".join(map(str, config["hide"]))]] if config.get("hide") else []),
        ["actions", space_text(spaces.action) + labels],
        [
            "size",
            f"{manifest.episodes:,} episodes, {manifest.rows:,} rows, {size(stored)} in {files}",
        ],
        ["return", f"{_spread(summary.returns)} (undiscounted)"],
        *_scores(manifest),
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


def values(truths: Mapping[str, TrueValue], gamma: float | None = None) -> Table:
    has_scores = any(truth.score is not None for truth in truths.values())
    title = "true value" if gamma is None else f"true value (gamma {gamma:g})"
    rows = [["policy", title, "stderr", "method", "score"]]
    for name, truth in truths.items():
        figures = [f"{truth.value:.6g}", number(truth.stderr), truth.method, number(truth.score)]
        rows.append([name, *figures])
    return [row if has_scores else row[:-1] for row in rows]


def true_values(manifest: Manifest) -> Table:
    header, *rows = values(manifest.true_values, manifest.gamma)
    rows = [[*row, _overlap(manifest, row[0])] for row in rows]
    return [[*header, "effective episodes"], *rows] if rows else []


def members(manifest: Manifest) -> Table:
    """Of a mixture."""
    rows = [["member", "episodes", "rows", "mean return", "score"]]
    for name, one in manifest.summary.members.items():
        counts = [f"{one.episodes:,}", f"{one.rows:,}"]
        rows.append([name, *counts, number(one.mean_return), number(one.score)])
    return [row if manifest.references else row[:-1] for row in rows] if rows[1:] else []


def suite_overview(manifests: dict[str, Manifest]) -> Table:
    policies = list(
        dict.fromkeys(name for manifest in manifests.values() for name in manifest.true_values)
    )
    has_scores = any(manifest.references for manifest in manifests.values())
    rows = [
        [
            "dataset",
            "episodes",
            "rows",
            "return",
            *(["score"] if has_scores else []),
            "length",
            "terminated",
            *(f"{name}{' (ESS)' * (name != 'behavior')}" for name in policies),
        ]
    ]
    for name, manifest in manifests.items():
        summary, truths = manifest.summary, manifest.true_values
        means = [number(summary.returns.mean), number(summary.length.mean)]
        means[1:1] = [number(summary.score)] if has_scores else []
        worth = [
            number(truths[policy].value if policy in truths else None)
            + (f" ({_overlap(manifest, policy)})" if policy != "behavior" else "")
            for policy in policies
        ]
        ended = f"{summary.ends.terminated / manifest.episodes:.0%}"
        rows.append([name, f"{manifest.episodes:,}", f"{manifest.rows:,}", *means, ended, *worth])
    return rows
