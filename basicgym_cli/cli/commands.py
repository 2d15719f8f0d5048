"""The commands, and the one place where errors become exit codes."""

import functools
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from basicgym_cli.cli import evaluating, making, reading, starting
from basicgym_cli.cli.terminal import reserve_stdout, show, tell
from basicgym_cli.core.errors import BasicGymError, UserCodeError
from basicgym_cli.core.versions import VERSION
from basicgym_cli.core.wording import speak_as_the_command

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        show(VERSION)
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Show tracebacks. Goes with any command.")
    ] = False,
) -> None:
    """Exact, reproducible datasets for offline RL and off-policy evaluation.

    Example: basicgym init continuous && basicgym generate continuous.yaml
    """


def _guarded(command: Any) -> Callable[..., None]:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        reserve_stdout()
        try:
            command(**arguments)
        except KeyboardInterrupt:
            resumes = command is making.generate
            tell("interrupted; run the same command again to resume" if resumes else "interrupted")
            raise typer.Exit(130) from None

    return run


for _name, _command in {
    "init": starting.init,
    "generate": making.generate,
    "check": making.check,
    "inspect": reading.inspect,
    "verify": reading.verify,
    "lock": making.lock,
    "value": evaluating.value,
    "evaluate": evaluating.evaluate,
    "report": evaluating.report,
    "export": reading.export,
    "list": starting.list_all,
    "schema": starting.schema,
}.items():
    app.command(_name)(_guarded(_command))


def _explain(error: Exception) -> int:
    if isinstance(error, UserCodeError) and error.frames:
        tell(f"In your code:\n{error.frames.rstrip()}")
    if isinstance(error, BasicGymError | OSError):
        tell(f"error: {error}")
        return getattr(error, "exit_code", 1)
    tell(f"error: unexpected {type(error).__name__}: {error}. Run with --debug to see where")
    return 1


def run_command() -> None:
    """Run what `sys.argv` asks for. It ends by raising SystemExit."""
    speak_as_the_command()
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    try:
        app(arguments, prog_name="basicgym")
    except Exception as error:
        if "--debug" in sys.argv:
            raise
        sys.exit(_explain(error))
