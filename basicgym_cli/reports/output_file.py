"""Where a page or a table may be written."""

from pathlib import Path

from basicgym_cli.core.errors import UsageError
from basicgym_cli.dataset.manifest import refuse_inside_dataset
from basicgym_cli.dataset.store import Location


class OutputFile:
    """Checked before the work begins. Without `force`, it replaces only an earlier one of ours.

    `what` names the kind of file, and `mark` is what one of them holds near its start.
    """

    def __init__(self, path: Path, what: str, mark: bytes, force: bool) -> None:
        refuse_inside_dataset(Location.of(path))
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file for the {what}")
        if path.is_file() and not force:
            with path.open("rb") as existing:
                start = existing.read(500)
            if start and mark not in start:
                raise UsageError(
                    f"{path} exists and is not a {what}; name another file, or pass --force"
                )
        self.path = path

    def write(self, text: str) -> Path:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(text, "utf-8", "replace", newline="")
        return self.path
