"""Running tasks on Ray."""

import os
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

from basicgym_cli.core.errors import BasicGymError, require
from basicgym_cli.core.versions import DATA_VERSION, VERSION
from basicgym_cli.dataset.store import Location
from basicgym_cli.execution.local import Finished
from basicgym_cli.planning.setup import Builder
from basicgym_cli.planning.task import Receipt, Task
from basicgym_cli.usercode.dependencies import Dependencies, installed_version
from basicgym_cli.usercode.file_watch import FileUse

_RETRIES = 5  # of a task whose worker or node was lost
_MOST_BYTES = 100 << 20  # of a file that is sent only because the code was seen to read it


@dataclass(frozen=True)
class Bundle:
    """What each worker needs once per run."""

    folder: Path
    files: dict[Path, bytes]
    import_roots: list[Path]
    versions: dict[str, Any]
    marker: Location  # a file with a new name, which exists for as long as the run lasts


def pack(folder: Path, dependencies: Dependencies, opened: FileUse, marker: Location) -> Bundle:
    roots = {
        file.parents[name.count(".") + (file.name == "__init__.py")]
        for name, file in dependencies.modules.items()
    }
    read = (path for path in opened.read if path.is_file() and path.stat().st_size < _MOST_BYTES)
    files = {path: path.read_bytes() for path in (*dependencies.files, *read)}
    versions = {"basicgym-cli": (VERSION, DATA_VERSION), **dependencies.packages}
    return Bundle(folder, files, sorted(roots), versions, marker)


_unpacked: dict[str, Builder] = {}


def _link_the_rest(mirror: Path, copied: Iterable[Path]) -> None:
    """The code may read further files later. On a shared disk, links lead it to them."""
    for folder in {parent for path in copied for parent in path.parents}:
        with suppress(OSError):  # this worker cannot see that folder
            for entry in folder.iterdir():
                link = mirror / entry.relative_to(entry.anchor)
                if not link.exists() and entry.name != "__pycache__":
                    link.symlink_to(entry)


def _unpack(bundle: Bundle) -> Builder:
    for name, wanted in bundle.versions.items():
        found = (VERSION, DATA_VERSION) if name == "basicgym-cli" else installed_version(name)
        if found not in (wanted, None):
            raise BasicGymError(f"a Ray worker has {name} {found}, but this machine has {wanted}")
    temporary = tempfile.TemporaryDirectory(prefix="basicgym-")
    mirror = Path(temporary.name)
    for path, content in bundle.files.items():
        copy = mirror / path.relative_to(path.anchor)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(content)
    _link_the_rest(mirror, bundle.files)
    sys.path[:0] = [str(mirror / root.relative_to(root.anchor)) for root in bundle.import_roots]
    builder = Builder(bundle.folder, mirror)
    weakref.finalize(builder, temporary.cleanup)
    return builder


def _run_on_worker(task: Task, bundle: Bundle) -> Receipt | Exception:
    try:
        if not bundle.marker.is_file():  # or the run is over, and nobody reads this
            raise BasicGymError(
                "the Ray workers share no storage with this machine: they cannot see the output "
                "folder. Write to a shared file system or to s3://"
            )
        if bundle.marker.name not in _unpacked:
            _unpacked.clear()
            _unpacked[bundle.marker.name] = _unpack(bundle)
        return task.run(_unpacked[bundle.marker.name])
    except (BasicGymError, OSError) as error:
        return error  # raised, it would come back wrapped in Ray's own traceback


def _entry(task: Task, bundle: Bundle) -> Receipt | Exception:
    # Ray ships this function by value; the state above must be the imported module's own.
    from basicgym_cli.execution import cluster

    return cluster._run_on_worker(task, bundle)


def without_api_server() -> AbstractContextManager[Any]:
    """It calls the cloud metadata addresses even with the dashboard and usage statistics off."""
    return patch("ray._private.node.Node.start_api_server")


@contextmanager
def connected(address: str, workers: int | None) -> Iterator[Any]:
    """Ray, connected. A connection that the caller has made already is used and left open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == "local":  # stay on the loopback address
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    ray = require("ray", "ray")
    if ray.is_initialized():
        yield ray
        return
    local = {"num_cpus": workers, "include_dashboard": False} if address == "local" else {}
    try:
        # Under `uv run`, Ray would upload the whole current folder, datasets and all.
        no_upload = patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        with without_api_server(), no_upload:
            ray.init(address, logging_level="error", **local)
    except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
        raise BasicGymError(f"cannot connect to Ray at {address}: {error}") from error
    try:
        yield ray
    finally:
        ray.shutdown()


def run_on_ray(ray: Any, bundle: Bundle, workers: int | None, tasks: Sequence[Task]) -> Finished:
    """Removing the marker stops the tasks that are still queued.

    `ray.cancel` would abort this process whenever it met a task that is just finishing.
    """
    remote, shared = ray.remote(max_retries=_RETRIES)(_entry), ray.put(bundle)
    waiting, pending = iter(tasks), dict[Any, Task]()
    try:
        while True:
            for task in islice(waiting, (workers or 1000) - len(pending)):
                pending[remote.remote(task, shared)] = task
            if not pending:
                return
            (ready,), _ = ray.wait(list(pending))
            result = ray.get(ready)
            if isinstance(result, Exception):
                raise result
            yield pending.pop(ready), result
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise BasicGymError(f"Ray failed: {cause}; run the same command again to resume") from error
