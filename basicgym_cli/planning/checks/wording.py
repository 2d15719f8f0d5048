"""Pieces that several findings share."""

import re
from collections.abc import Sequence

import gymnasium

from basicgym_cli.core.contracts import Component
from basicgym_cli.core.findings import Finding
from basicgym_cli.envs.adapters.drivers import without_bookkeeping
from basicgym_cli.planning.checks.sampling import Cell
from basicgym_cli.planning.setup import Setup
from basicgym_cli.usercode.loader import name_of


def code_name(component: Component) -> str:
    return " and ".join(dict.fromkeys(found.name for found in component.user_objects()))


def env_name(setup: Setup) -> str:
    """With its wrappers and its factory, since the fault may lie in any of them."""
    name, layer = code_name(setup.env), setup.env.user_objects()[0].instance
    wrappers = []
    while isinstance(layer := without_bookkeeping(layer), gymnasium.Wrapper):
        wrappers.append(name_of(layer))
        layer = layer.env
    reference = getattr(setup.config.env, "reference", name)
    factory = reference.rpartition(":")[2] if isinstance(reference, str) else name_of(reference)
    named = re.findall(r"\w+", name)
    notes = [f"from {factory}"] * (factory != name)
    notes += [f"under {wrapper}" for wrapper in wrappers if wrapper not in named]
    return f"{name} ({', '.join(notes)})" if notes else name


def keeps(names: Sequence[str]) -> str:
    """A sentence that names these attributes, without their wrappers and their items."""
    plain = dict.fromkeys(re.sub(r"^(env\.)+|\.(\d+|item)\b.*", "", name) for name in names)
    return f" It keeps {', '.join(list(plain)[:4])}." if plain else ""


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
