"""The errors that users see. Each carries its exit code and needs no traceback."""

import difflib
import importlib
import importlib.util
import sysconfig
import traceback
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from basicgym_cli.core.wording import for_caller, without_home

Key = tuple[str | int, ...]


class BasicGymError(Exception):
    """A run or a check failed. All of basicgym's errors derive from this one."""

    exit_code = 1

    def __str__(self) -> str:
        return without_home(for_caller(super().__str__()))


class DatasetError(BasicGymError):
    """A stored dataset is damaged, incomplete or of an unknown format."""


class UsageError(BasicGymError, ValueError):
    """The call itself is wrong."""

    exit_code = 2


class ConfigError(UsageError):
    """A config is wrong. `key` is the path to the value, from the part being checked."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.key: Key = key


class UserCodeError(BasicGymError):
    """Your code raised or broke its contract. `lane` is the position in its batch, if known."""

    def __init__(self, message: str, lane: int | None = None, frames: str = "") -> None:
        super().__init__(message)
        self.lane = lane
        self.frames = frames

    def __str__(self) -> str:
        return Exception.__str__(self)  # it quotes their code, whose words are not ours to change

    @classmethod
    def raised(cls, who: str, error: BaseException, lane: int | None = None) -> UserCodeError:
        if isinstance(error, cls):
            error.lane = lane if error.lane is None else error.lane
            return error
        hidden = (str(Path(__file__).parents[1]), "<frozen", sysconfig.get_path("stdlib") + "/imp")
        frames = traceback.extract_tb(error.__traceback__)
        theirs = traceback.format_list([f for f in frames if not f.filename.startswith(hidden)])
        return cls(f"{who} raised {type(error).__name__}: {error}", lane, "".join(theirs))


# A stray sys.exit() in the user's code must not end a run as a success.
USER_FAILURES = (Exception, SystemExit)


@contextmanager
def blaming(who: str) -> Iterator[None]:
    """Report whatever the block raises as a fault of the user's code called `who`."""
    try:
        yield
    except BasicGymError:
        raise
    except USER_FAILURES as error:
        raise UserCodeError.raised(who, error) from error


@contextmanager
def under(*key: str | int) -> Iterator[None]:
    """Prefix the key of any ConfigError that the block raises."""
    try:
        yield
    except ConfigError as error:
        error.key = (*key, *error.key)
        raise


def nearest(word: object, choices: Iterable[str]) -> str:
    """Text for an error: the closest choice, if one is close, and then all of them."""
    by_lower = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(str(word).lower()[:100], by_lower, n=1)
    guess = f"Did you mean {by_lower[close[0]]!r}? " if close else ""
    return f"{guess}Allowed: {', '.join(by_lower.values()) or 'nothing'}"


def refuse_unknown(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Raise for the first of `names` that is not `known`. `kind` is a word such as "target"."""
    for name in names:
        if name not in known:
            raise UsageError(f"there is no {kind} {name!r}. {nearest(name, known)}")


def install_hint(extra: str) -> str:
    hint = f"pip install 'basicgym-cli[{extra}]'"
    return hint + " && pip install --no-deps moog-games" * (extra == "moog")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that provides it."""
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        raise UsageError(f"this needs the {extra} extra: {install_hint(extra)}")
    return importlib.import_module(module)
