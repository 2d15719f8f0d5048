"""The commands that help to write a config."""

from typing import Annotated

import typer

from basicgym_cli.cli.options import Force
from basicgym_cli.cli.terminal import show, show_json, table, tell
from basicgym_cli.config.presets import copy_preset, presets


def _preset_names(incomplete: str) -> list[str]:
    return [name for name in presets() if name.startswith(incomplete)]


def init(
    preset: Annotated[
        str,
        typer.Argument(metavar="PRESET", help="See `basicgym list`.", autocompletion=_preset_names),
    ],
    file: Annotated[
        str | None, typer.Argument(metavar="[FILE]", help="[default: <preset>.yaml]")
    ] = None,
    force: Force = False,
) -> None:
    """Start from a shipped config.

    Example: basicgym init cartpole my_logs.yaml
    """
    written = copy_preset(preset, file, force)
    show("\n".join(map(str, written)))
    tell(f"next: basicgym generate {written[0]}")


def list_all() -> None:
    """List the built-in envs, the policies and the presets.

    Example: basicgym list
    """
    from basicgym_cli.config.catalog import catalog

    sections = (
        f"{title.capitalize()}\n{table([('', *row) for row in rows.items()])}"
        for title, rows in catalog().items()
    )
    show("\n\n".join(sections))


def schema() -> None:
    """Print the config's JSON Schema, for editors.

    Example: basicgym schema > basicgym.schema.json
    """
    from basicgym_cli.config.schema import json_schema

    show_json(json_schema())
