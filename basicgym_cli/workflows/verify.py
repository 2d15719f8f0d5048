"""`basicgym verify`: a dataset's files against its manifest, and its rows against a new run."""

from dataclasses import dataclass

from basicgym_cli.core.errors import DatasetError, UsageError
from basicgym_cli.core.progress import Progress
from basicgym_cli.core.types import ConfigLike, Overrides
from basicgym_cli.core.wording import without_home
from basicgym_cli.dataset import integrity
from basicgym_cli.dataset.store import Location


@dataclass(frozen=True)
class Verdict:
    """What `verify` found: a line in `problems` for each damaged file or differing result."""

    path: str
    problems: list[str]

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(
    location: Location,
    replay: bool,
    config: ConfigLike | None,
    overrides: Overrides,
    workers: int | None,
    progress: Progress,
) -> Verdict:
    if (config and not replay) or (overrides and not config):
        raise UsageError("--config goes with --replay, and --set with --config")
    try:
        problems = integrity.problems(location)
    except DatasetError as error:
        problems = [str(error)]
    if replay and not problems:
        from basicgym_cli.config.source import ConfigSource
        from basicgym_cli.execution.executor import Executor
        from basicgym_cli.workflows import replay as replaying

        source = ConfigSource(config, overrides) if config else None
        problems = replaying.replay(location, source, Executor(workers, None, progress))
    return Verdict(str(location), list(map(without_home, problems)))
