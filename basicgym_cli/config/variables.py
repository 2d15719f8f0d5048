"""`${env:NAME}` in a value: read from the environment, and stored as the reference alone."""

import os
import re
from typing import Any

from basicgym_cli.core.errors import ConfigError, Key

REFERENCE = re.compile(r"\$\{env:([A-Za-z_]\w*)\}", re.ASCII)
_PLACEHOLDER = re.compile(r"\$?\$\{[^}]*\}?")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?(e[+-]?\d{1,2})?", re.I | re.ASCII)
_FLAGS = {"true": True, "false": False}


def expanded(text: str, key: Key) -> str:
    """The text with each reference replaced by its variable. `$${` stands for a plain `${`."""

    def value(placeholder: re.Match[str]) -> str:
        if placeholder[0].startswith("$$"):
            return placeholder[0][1:]
        reference = REFERENCE.fullmatch(placeholder[0])
        if not reference:
            raise ConfigError(
                "the only ${...} is ${env:NAME}, which reads an environment variable. "
                "Repeat a value with a YAML anchor, and write $${ for a plain ${",
                *key,
            )
        if not os.environ.get(reference[1]):  # CI gives a missing secret as an empty one
            raise ConfigError(f"the environment variable {reference[1]} is not set, or empty", *key)
        return os.environ[reference[1]]

    return _PLACEHOLDER.sub(value, text)


def typed(text: str) -> Any:
    """A variable's text as the number or flag that it spells. As text, "false" would be true."""
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    return _FLAGS.get(text.lower(), text)
