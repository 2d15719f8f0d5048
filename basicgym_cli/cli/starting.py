"""The commands that help to write a config."""

from typing import Annotated

import typer

from basicgym_cli.cli.options import Force
from basicgym_cli.cli.terminal import show, show_json, table, tell
from basicgym_cli.config.presets import copy_preset, presets
from basicgym_cli.envs.registry import BUILT_IN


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
    from basicgym_cli.core.params import imported
    from basicgym_cli.policies.params import BASES, POLICIES

    others = {
        "any other id": "from Gymnasium's or gym's registry; FrozenLake, "
        "Taxi and CliffWalking get exact values",
        "table": "your own transitions and rewards, from an .npz file; exact values",
        "moog": "a MOOG game",
        "{class: REF}": "your own Gymnasium, gym, dm_env, SimpleEnv or ArrayEnv environment",
    }
    sections = {
        "Environments": {name: entry.summary for name, entry in BUILT_IN.items()} | others,
        "Policies": {name: imported(at).__doc__ for name, at in POLICIES.items()},
        "Bases": {name: imported(at).__doc__ for name, at in BASES.items()},
        "Presets": presets(),
    }
    show(
        "\n\n".join(
            f"{title}\n{table([('', *row) for row in rows.items()])}"
            for title, rows in sections.items()
        )
    )


def schema() -> None:
    """Print the config's JSON Schema, for editors.

    Example: basicgym schema > basicgym.schema.json
    """
    from basicgym_cli.config.schema import json_schema

    show_json(json_schema())
