"""A run's work in progress, beside the output folder, and the move that makes it the output.

    .NAME.partial/KEY/data        the dataset as it will be
    .NAME.partial/KEY/receipts    one per finished task, so that the same run can resume
    NAME.replaced-by-basicgym     the old folder, for the moment in which a new one takes its place

KEY comes from the plan, so runs of different configs never touch each other's files.
"""

import os
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from basicgym_cli.core.errors import BasicGymError, UsageError
from basicgym_cli.core.signals import STOP_REQUESTS, holding_back
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.integrity import our_files
from basicgym_cli.dataset.manifest import MANIFEST, SUITE
from basicgym_cli.dataset.models import sealed
from basicgym_cli.dataset.ownership import written_by_us
from basicgym_cli.dataset.store import Location


class Workspace(ABC):
    drafts: Path | None = None

    def __init__(self, out: Location) -> None:
        self.out = out
        self.root = out.parent / f".{out.name}.partial"

    def prepare(self, key: str) -> None:
        self.data, self._receipts = self.root / key / "data", self.root / key / "receipts"
        self.data.make_folder()
        self._receipts.make_folder()
        self._earlier = set(self._receipts.files())

    def receipt(self, key: str) -> Json | None:
        if f"{key}.json" in self._earlier:
            with suppress(ValueError, AttributeError):  # damaged: the task runs again
                receipt: Json = (self._receipts / f"{key}.json").read_json()
                return dict(receipt["of"]) if sealed(receipt) == receipt else None
        return None

    def keep_receipt(self, key: str, receipt: Json) -> None:
        (self._receipts / f"{key}.json").write_json(sealed({"of": receipt}), indent=None)

    def forget_receipts(self) -> None:
        self._receipts.delete_folder()

    def new_marker(self) -> Location:
        marker = self._receipts.parent / f"marker-{uuid.uuid4().hex}"
        marker.write_json({})
        return marker

    def _remember_old_files(self) -> list[str]:
        """Listed before the old manifest goes, so that a later run can finish removing them."""
        note = self.root / "replacing.json"
        old = note.read_json() if note.is_file() else []
        old = sorted({*old, *written_by_us(self.out)})
        if old:
            note.write_json(old)
        return list(old)

    def _refuse_clashes(self, new: list[str], old: list[str]) -> None:
        if clashes := sorted((self.out.files().keys() - set(old)) & set(new)):
            raise UsageError(
                f"{self.out / clashes[0]} is in the way, and basicgym did not write it; move it"
            )

    @property
    def is_unsettled(self) -> bool:
        """Whether an earlier run has left anything behind."""
        return self.root.exists()

    @property
    def was_publishing(self) -> bool:
        """Whether files in the output folder may be those of our own interrupted move."""
        return False

    @abstractmethod
    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other runs out. On leaving, remove the workspace unless there is work to resume."""

    @abstractmethod
    def publish(self) -> None: ...


def _work_folders(root: Path) -> list[Path]:
    return [entry for entry in root.iterdir() if re.fullmatch(r"drafts|[0-9a-f]{32}", entry.name)]


class LocalWorkspace(Workspace):
    """The output folder appears by one rename."""

    @property
    def _old(self) -> Path:
        """It may hold the user's files, so it lies outside the folder that is safe to delete."""
        return Path(f"{self.out.path}.replaced-by-basicgym")

    @property
    def is_unsettled(self) -> bool:
        return super().is_unsettled or self._old.exists()

    def prepare(self, key: str) -> None:
        if Path.cwd().is_relative_to(self.out.path) or os.path.ismount(self.out.path):
            raise UsageError(
                f"{self.out} is in use as the current folder or a mount point, so it cannot be "
                "replaced in one move; name a new folder inside it"
            )
        for other in _work_folders(Path(self.root.path)):
            if other.name != key:
                shutil.rmtree(other)
        super().prepare(key)
        self.drafts = Path(self.root.path, "drafts")
        self.drafts.mkdir()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        root = Path(self.root.path)
        lock = FileLock(root / "lock", timeout=0)
        try:
            root.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout, FileNotFoundError:
            raise BasicGymError(
                f"another run is writing {self.out}; wait for it, or choose another folder"
            ) from None
        try:
            self._settle_old()
            yield
        finally:
            try:
                self._settle_old()
                if not any(root.glob("*/receipts/*.json")):
                    self._remove(root)
            finally:
                lock.release()

    @staticmethod
    def _remove(root: Path) -> None:
        for folder in _work_folders(root):
            shutil.rmtree(folder, ignore_errors=True)
        for name in ("replacing.json", "lock"):  # the lock last: without it another run may start
            with suppress(OSError):
                (root / name).unlink()
        with suppress(OSError):
            root.rmdir()

    def publish(self) -> None:
        out = Path(self.out.path)
        new = our_files(self.data)
        for stray in self.data.files().keys() - set(new):  # drafts of a run that was killed
            (self.data / stray).delete_file()
        if out.exists():
            self._refuse_clashes(new, self._remember_old_files())
            shutil.copystat(out, self.data.path)  # a private folder stays private
            if hasattr(os, "chown"):
                with suppress(OSError):
                    os.chown(self.data.path, -1, out.stat().st_gid)
        with holding_back(*STOP_REQUESTS):
            if out.exists():
                out.rename(self._old)
            os.rename(self.data.path, out)
            self._settle_old()
            shutil.rmtree(self._receipts.parent.path)

    @holding_back(*STOP_REQUESTS)
    def _settle_old(self) -> None:
        """Put the old folder back if nothing has replaced it; else keep what is not ours of it."""
        out, old, note = Path(self.out.path), self._old, self.root / "replacing.json"
        if old.exists() and not out.exists():
            old.rename(out)
        elif old.exists():
            for name in note.read_json() if note.is_file() else written_by_us(Location.of(old)):
                (old / name).unlink(missing_ok=True)
                if "/" in name:
                    with suppress(OSError):
                        (old / name).parent.rmdir()
            _move_into(old, out)
        note.delete_file()


def _move_into(source: Path, destination: Path) -> None:
    for entry in list(source.iterdir()):
        target = destination / entry.name
        if entry.is_dir() and not entry.is_symlink() and target.is_dir():
            _move_into(entry, target)
        elif os.path.lexists(target):
            raise BasicGymError(f"cannot put {entry} back, as {target} exists; move one of them")
        else:
            entry.rename(target)
    source.rmdir()


class RemoteWorkspace(Workspace):
    """An object store has no rename and no lock.

    So files are copied with the manifest last, and the run that claimed the folder last owns it:
    an earlier one stops when it notices. A killed run thus never blocks the next.
    """

    def _check_owner(self) -> None:
        owner = self.root / "owner.json"
        if not owner.is_file() or owner.read_json() != self._token:
            raise BasicGymError(f"another run has taken over {self.out}")

    @property
    def was_publishing(self) -> bool:
        return (self.root / "replacing.json").is_file()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        if "/" not in self.out.path:
            raise UsageError(f"name a folder inside the bucket, such as {self.out}/my-dataset")
        self._token = uuid.uuid4().hex
        (self.root / "owner.json").write_json(self._token)
        try:
            yield
        finally:
            with suppress(BasicGymError, OSError):
                self._check_owner()
                if set(self.root.files()) == {"owner.json"}:
                    self.root.delete_folder()

    def keep_receipt(self, key: str, receipt: Json) -> None:
        self._check_owner()
        super().keep_receipt(key, receipt)

    def publish(self) -> None:
        self._check_owner()
        new, old = our_files(self.data), self._remember_old_files()
        self._refuse_clashes(new, old)
        (self.root / "replacing.json").write_json(sorted({*old, *new}))
        manifests = [name for name in old if name.endswith((SUITE, MANIFEST))]
        for name in [
            *sorted(manifests, key=lambda name: name != SUITE),
            *sorted(set(old) - set(new)),
        ]:
            (self.out / name).delete_file()
        sizes = self.data.files()
        for name in new:
            self._check_owner()
            (self.out / name).copy_from(self.data / name, sizes[name])
        self.root.delete_folder()


def workspace_for(out: Location) -> Workspace:
    return LocalWorkspace(out) if out.is_local else RemoteWorkspace(out)
