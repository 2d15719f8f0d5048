"""A config as the user gave it, and the datasets that it describes."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from basicgym_cli.config import variables, variants
from basicgym_cli.config.masking import Mask
from basicgym_cli.config.model import Config
from basicgym_cli.config.paths import with_value
from basicgym_cli.config.public import Redactor, is_secret_name
from basicgym_cli.config.sweep import combinations, folder_names, told_apart
from basicgym_cli.config.yaml_text import parse_yaml
from basicgym_cli.core import limits
from basicgym_cli.core.addresses import local_path
from basicgym_cli.core.errors import ConfigError, Key, UsageError, under
from basicgym_cli.core.types import ConfigLike, Overrides
from basicgym_cli.policies.params import PolicyParams

NO_ENV = "none"  # the id of an env that was left out


@dataclass(frozen=True)
class Variant:
    """One dataset of a config. Without a sweep its name is empty.

    `swept` and `references`, the `${env:NAME}` texts by their keys, are safe to store.
    """

    name: str
    swept: dict[str, Any]
    config: Config
    references: dict[Key, str] = field(default_factory=dict)


def _is_needed_to_read(key: Key, text: str) -> bool:
    """Estimators take the discount and the policies' types and numbers from the manifest."""
    is_setting = "args" not in key and (text.isidentifier() or variables.typed(text) != text)
    return key[0] in ("gamma", "behavior", "targets", "record") and is_setting


def _plain(value: Any) -> Any:
    """Python callers pass paths, tuples and NumPy values where YAML has text, lists and numbers."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _read_file(path: Path, name: str) -> tuple[Any, dict[Key, int]]:
    try:
        with path.open("rb") as file:
            text = file.read(limits.CONFIG_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read the config {name}: {error.strerror}") from None
    if len(text) > limits.CONFIG_BYTES:
        raise UsageError(
            f"{name} is larger than the limit of {limits.CONFIG_BYTES >> 10:,} KiB for a config"
        )
    return parse_yaml(text, name)


def _assignments(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from _plain(overrides).items()
        return
    for text in overrides:
        key, equals, value = text.partition("=")
        if not equals or not key.strip() or key.count(".") > limits.CONFIG_DEPTH:
            raise UsageError(f"--set {text}: expected key=value, as in --set behavior.sigma=0.3")
        yield key.strip(), parse_yaml(value, f"--set {key}")[0]


class ConfigSource:
    """A config file or mapping with its overrides. `mask(text)` takes its secrets out of a text."""

    def __init__(
        self, config: ConfigLike, overrides: Overrides = (), optional: Collection[str] = ()
    ) -> None:
        """Work that logs nothing may make `episodes` optional, and work on stored logs `env`."""
        self._lines: dict[Key, int] = {}
        self._overridden: list[str] = []
        self.mask = Mask()
        if isinstance(config, Mapping):
            self.path, self.name, self.folder, data = None, "config", Path.cwd(), _plain(config)
        else:
            self.path, self.name = local_path(config), os.fspath(config)
            self.folder = Path(os.path.abspath(self.path)).parent
            data, self._lines = _read_file(self.path, self.name)
        if not isinstance(data, dict):
            raise UsageError(
                f"{self.name}, line 1: expected keys and values, at least `episodes` and `env`"
            )
        data = {k: v for k, v in data.items() if not str(k).startswith(("_", "x-"))}  # anchors
        if "episodes" in optional and "transitions" not in data:
            data.setdefault("episodes", 1)
        if "env" in optional:
            data.setdefault("env", NO_ENV)
        self._sweep = data.pop("sweep", None) or {}
        self._named: dict[str, dict[str, Any]] = {}
        self._building = ""  # the variant that an error would be in
        with self.locating():
            bases = self._overridden_bases(data, list(_assignments(overrides)))
            self.variants = self._crossed(bases, combinations(self._sweep, len(bases)))

    def _overridden_bases(self, data: Any, assignments: list[tuple[str, Any]]) -> dict[str, Any]:
        """Each variant's keys before the sweep. `--set` wins over a variant as over the rest."""
        self._overridden = [key for key, _ in assignments]
        on_variants = [pair for pair in assignments if pair[0].partition(".")[0] == "variants"]
        for key, value in on_variants:
            with under(*key.split(".")):
                data = with_value(data, key, value)
        self._named = variants.checked(data.pop("variants", None) or {})
        bases = {name: variants.applied(data, name, keys) for name, keys in self._named.items()}
        bases = bases or {"": data}
        for key, value in assignments:
            if (key, value) not in on_variants:
                with under(*key.split(".")):
                    bases = {name: self._override(one, key, value) for name, one in bases.items()}
        return bases

    def _crossed(self, bases: dict[str, Any], swept: list[dict[str, Any]]) -> list[Variant]:
        found: list[Variant] = []
        for self._building, data in bases.items():
            written = [self._with_swept(data, one) for one in swept]
            public = told_apart(swept, list(map(self._public_values, written, swept, strict=True)))
            names = folder_names(public) if self._sweep else [""]
            if self._building:
                names = [f"{self._building}_{name}".rstrip("_") for name in names]
                public = [{"variant": self._building} | one for one in public]
            found += map(self._variant, written, names, public, strict=True)
        self._building = ""
        return found

    def _override(self, data: Any, key: str, value: Any) -> Any:
        head, _, rest = key.partition(".")
        if head == "sweep":
            self._sweep = (
                {**self._sweep, rest: value}
                if rest and isinstance(self._sweep, dict)
                else value or {}
            )
            return data
        if isinstance(self._sweep, dict):  # the sweep would otherwise undo the override
            self._sweep = {
                k: v for k, v in self._sweep.items() if not f"{k}.".startswith(f"{key}.")
            }
            for swept, values in self._sweep.items():
                if key.startswith(f"{swept}.") and isinstance(values, list):
                    inner = f"{swept.rpartition('.')[2]}{key.removeprefix(swept)}"
                    head = inner.partition(".")[0]
                    self._sweep[swept] = [with_value({head: v}, inner, value)[head] for v in values]
                    return data
        return with_value(data, key, value)

    @staticmethod
    def _with_swept(data: Any, swept: dict[str, Any]) -> Any:
        for key in sorted(swept, key=lambda key: key.count(".")):  # a policy before its keys
            with under(*key.split(".")):
                data = with_value(data, key, swept[key])
        return data

    def _public_values(self, data: Any, swept: dict[str, Any]) -> dict[str, Any]:
        redactor = Redactor(data.get("env"), self.folder)
        return {key: redactor.public(value, tuple(key.split("."))) for key, value in swept.items()}

    def _variant(self, data: Any, name: str, swept: dict[str, Any]) -> Variant:
        redactor, references = Redactor(data.get("env"), self.folder), dict[Key, str]()
        redactor.public(data)
        for key, secret in redactor.hidden.items():
            self.mask.add(secret, f"<{'.'.join(map(str, key))}>")

        def resolved(value: Any, key: Key) -> Any:
            if isinstance(value, dict):
                return {name: resolved(item, (*key, name)) for name, item in value.items()}
            if isinstance(value, list):
                return [resolved(item, (*key, index)) for index, item in enumerate(value)]
            if not isinstance(value, str) or "${" not in value:
                return value
            text = variables.expanded(value, key)
            if variables.REFERENCE.search(value) and not _is_needed_to_read(key, text):
                references[key] = redactor.public(value, key)
                for found in variables.REFERENCE.finditer(value):
                    self.mask.add(os.environ.get(found[1]), found[0])
            is_whole = variables.REFERENCE.fullmatch(value)
            return variables.typed(text) if is_whole and not any(map(is_secret_name, key)) else text

        return Variant(name, swept, Config.parse(resolved(data, ())), references)

    @property
    def is_suite(self) -> bool:
        return bool(self._sweep or self._named)

    def _where(self, key: Key) -> str:
        dotted = ".".join(map(str, key)) + "."
        for override in reversed(self._overridden):
            if dotted.startswith(f"{override}.") or (
                override.startswith(dotted) and key not in self._lines
            ):
                return f"{self.name}, --set {override}"
        if key[:1] != ("sweep",):
            key = next((("sweep", k) for k in self._sweep if dotted.startswith(f"{k}.")), key)
            owners = [self._building] if self._building else self._named
            own = (
                ("variants", name, *key) for name in owners if key and key[0] in self._named[name]
            )
            key = next((path for path in own if self._building or path in self._lines), key)
        known = (self._lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self._lines)
        return f"{self.name}, line {next(known, 1)}" if self.path else self.name

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Put the file, line and key in front of a ConfigError, and mask secrets in any error."""
        try:
            with self.mask.on_errors():
                yield
        except ConfigError as error:
            parts = [self._where(error.key), ".".join(map(str, error.key)), str(error)]
            error.args = (": ".join(filter(None, parts)),)
            raise


def parse_targets(targets: Mapping[str, Any]) -> tuple[dict[str, PolicyParams], Mask]:
    """Policies by name from Python, read as a config's `targets` are, and their secrets' mask."""
    source = ConfigSource({"targets": targets}, optional=("episodes", "env"))
    return source.variants[0].config.targets, source.mask
