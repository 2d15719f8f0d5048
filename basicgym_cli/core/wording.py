"""Advice in the words of whoever called: `--force` for the command, `force=True` for Python.

Messages are written once, in the command's words, and translated when they are shown.
"""

import os
import re

_KEYWORDS = {
    "--allow-uncovered": "allow_uncovered=True",
    "--config": "config=",
    "--estimator": "estimators=",
    "--force": "force=True",
    "--intervals all": 'intervals="all"',
    "--locked": "locked=True",
    "--pscore estimated": 'pscore="estimated"',
    "--ray": "ray=",
    "--replay": "replay=True",
    "--set": "set=",
    "--workers": "workers=",
    "-o": "out=",
}
_OPTION = re.compile(rf"(?<![^\s(`])({'|'.join(_KEYWORDS)})(?![^\s`.,;:)])")
_OVERRIDE = re.compile(r"(?<!\S)--set ([\w.-]+)(?:=(\S+)|(?=:| is ))")
_COMMAND = re.compile(r"`basicgym (\w+)(?: ([^`\s]+))?`")
_is_the_command = False


def speak_as_the_command() -> None:
    """For the rest of this process."""
    global _is_the_command
    _is_the_command = True


def _call(command: re.Match[str]) -> str:
    return f"`bg.{command[1]}({command[2]!r})`" if command[2] else f"`bg.{command[1]}`"


def _item(override: re.Match[str]) -> str:
    return f"set=[{override[0][6:]!r}]" if override[2] else f"set[{override[1]!r}]"


def for_caller(message: str) -> str:
    """The message with its options and commands as the caller would type them."""
    if _is_the_command:
        return message
    message = _OVERRIDE.sub(_item, _COMMAND.sub(_call, message))
    return _OPTION.sub(lambda option: _KEYWORDS[option[1]], message)


def without_home(text: str) -> str:
    """The text with ~ for the home folder, whose path often holds the user's name."""
    home = os.path.expanduser("~").rstrip(os.sep)
    if not os.path.isabs(home):
        return text
    spellings = "|".join(map(re.escape, {home, os.path.realpath(home)}))
    return re.sub(rf"(?<![\w.~-])({spellings})(?![\w-]|\.\w)", "~", text)
