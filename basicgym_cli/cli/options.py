"""Arguments that several commands take."""

from typing import Annotated

import typer

ConfigFile = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML config.")]
DatasetPath = Annotated[
    str, typer.Argument(metavar="PATH", help="A dataset or a suite: a folder, or s3://...")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a config value; repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Threads or processes. [default: all cores]")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is there.")]
