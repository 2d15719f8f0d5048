"""What the checks on the user's code found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self


@dataclass(frozen=True)
class Finding:
    """Unsound code gives wrong data. Unrepeatable code gives right data, but other on each run."""

    kind: Literal["unsound", "unrepeatable", "note"]
    message: str
    columns: tuple[str, ...] = ()  # where an unrepeatable run first differs

    @classmethod
    def unsound(cls, message: str) -> Self:
        return cls("unsound", message)

    @classmethod
    def unrepeatable(cls, message: str, columns: Sequence[str]) -> Self:
        return cls("unrepeatable", message, tuple(columns))

    @classmethod
    def note(cls, message: str) -> Self:
        return cls("note", message)

    def __str__(self) -> str:
        return self.message if self.kind == "note" else f"{self.kind}: {self.message}"
