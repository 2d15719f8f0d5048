"""Pieces that several findings share."""

from collections.abc import Mapping, Sequence

from basicgym_cli.core.contracts import Component
from basicgym_cli.core.findings import Finding
from basicgym_cli.planning.checks.sampling import Cell


def code_name(component: Component) -> str:
    return " and ".join(dict.fromkeys(found.name for found in component.user_objects()))


def changed_names(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    """The attributes in which two snapshots differ."""
    changed = (name for name in after if name not in before or before[name] != after[name])
    return list(dict.fromkeys(name.partition("'")[0] for name in changed))


def unrepeatable(name: str, cells: Sequence[Cell]) -> Finding:
    """`cells` vary between runs with one seed. Info comes last among them."""
    if not cells[0].is_info:
        return Finding.unrepeatable(
            f"{name} is not deterministic: in two runs with one seed, {cells[0]}. The data is "
            "sound, but cannot be rebuilt. To repeat it, draw only from generators that the "
            "code holds or is given",
            [cells[0].column],
        )
    columns = sorted({cell.column for cell in cells})
    return Finding.unrepeatable(
        f"{name} gives another {', '.join(columns)} on every run, so the digest changes too. "
        "To leave it out, record only the keys that you need, as in `record: [info.KEY]`",
        columns,
    )
