"""Keeping a config's secrets out of messages, also out of those that the user's code wrote."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from basicgym_cli.config.public import PLAIN_WORD, leaves
from basicgym_cli.core.errors import BasicGymError, UserCodeError
from basicgym_cli.core.wording import without_home

_SHORTEST = 4  # anything shorter would match all over a message
_START = 16  # messages cut long values short, so a secret is found by its start


def _shared_length(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other, strict=False))))


class Mask:
    """Replaces each secret in a text by a label that says where it came from."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}

    def add(self, secret: Any, label: str) -> None:
        for _, value in leaves(secret):
            text = str(value)
            # A driver may quote only the password of a connection string.
            pieces = [p for p in re.split(r"[\s:/@=;,&?]+", text) if not PLAIN_WORD.fullmatch(p)]
            for spelling in (text, repr(text)[1:-1], *(p for p in pieces if len(p) > _SHORTEST)):
                if len(spelling) >= _SHORTEST and not isinstance(value, bool | float | None):
                    self._labels.setdefault(spelling, label)

    def __or__(self, other: Mask) -> Mask:
        both = Mask()
        both._labels = other._labels | self._labels
        return both

    def __call__(self, text: str) -> str:
        for secret in sorted(self._labels, key=len, reverse=True):
            if secret[:_START] in text:
                text = self._without(secret, text)
        return without_home(text)

    @contextmanager
    def on_errors(self) -> Iterator[None]:
        """Take the secrets out of any error of ours that the block raises."""
        try:
            yield
        except BasicGymError as error:
            error.args = (self(str(error)),)
            if isinstance(error, UserCodeError):
                error.frames = self(error.frames)
            chain = "".join(traceback.format_exception(error))
            if any(secret[:_START] in chain for secret in self._labels):
                raise error from None  # Python would print its causes as they are
            raise

    def _without(self, secret: str, text: str) -> str:
        start, rest = secret[:_START], secret[_START:]
        first, *others = text.split(start)
        kept = (other[_shared_length(other, rest) :] for other in others)
        return self._labels[secret].join([first, *kept])
