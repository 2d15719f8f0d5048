"""A config as manifests, lock files, folder names and reports show it: no secret, no home path.

We know what our own keys hold. What goes to the user's code, such as `args`, can be anything, so
it is hidden unless it is plainly harmless: see `_is_harmless`.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from basicgym_cli.config.variables import REFERENCE
from basicgym_cli.core.errors import Key
from basicgym_cli.core.params import Params, imported
from basicgym_cli.dataset.models import json_hash
from basicgym_cli.envs.params import REGISTERED
from basicgym_cli.envs.registry import built_in_id
from basicgym_cli.usercode.loader import name_of

HIDDEN = "<hidden>"
PLAIN_WORD = re.compile(
    r"""[A-Za-z][a-z]{0,11}([_-][a-z]{1,12})?  # very_hard
    | [A-Z]{2,4}                               # PPO
    | [a-z]?\d{1,2}(x\d{1,2})?                 # v2, 8x8
    | [A-Z][A-Za-z]{2,24}-v\d                  # CartPole-v1
    |""",
    re.VERBOSE,
)
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z_-]{0,40}\d{0,3}[A-Za-z_-]{0,20}|-?\d{1,5}")
_OBJECT = re.compile(r"<object [\w<>]+>")
# A weak password looks like any word or number, so its key is the only sign.
_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|passcode|credential|authori[sz]|authentic|licen[sc]e|"
    r"(key|token|pwd|pass|auth|cookie|login|username)s?\b|"
    r"\b(pw|psw|psk|pin|pat|otp|totp|mfa|creds?|salt|jwt|bearer|dsn|user|account|session|code|"
    r"sig|signature|headers?|private|phrase)\b"
)
_COUNT_NAME = re.compile(r"(n|num|max|min) ")


def relative_name(path: Path | str, folder: Path) -> str:
    """The path from the config's folder or, from further away than its parent, the bare name."""
    home = Path(os.path.expanduser("~"))
    try:
        relative = Path(os.path.relpath(path, folder))
    except ValueError:  # on another Windows drive
        return Path(path).name
    spells_home = Path(path).is_relative_to(home) and not folder.is_relative_to(home)
    if spells_home or relative.parts[:2] == ("..", "..") or len(folder.parts) < 3:
        return "~" if Path(path) == home else relative.name
    return relative.as_posix()


def _json(value: Any, text: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {str(key): _json(item, text) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _json(value.tolist(), text)
    if isinstance(value, list | tuple | range):
        return [_json(item, text) for item in value]
    if isinstance(value, str):
        return text(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    return value if isinstance(value, int | None) else f"<object {name_of(value)}>"


def is_secret_name(name: object) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", str(name)).lower()
    return bool(_SECRET_NAME.search(words)) and not _COUNT_NAME.match(words)


def _labels_a_secret(group: list[Any] | dict[str, Any]) -> bool:
    """Whether one item names another: [--password, x], [password, x] or {name: pin, value: x}."""
    if isinstance(group, dict):
        labels = list(group.values()) if {"value", "val"} & set(map(str.lower, group)) else []
    else:
        labels = [word for word in group if isinstance(word, str) and word.startswith("-")]
        labels += group[:1] if len(group) == 2 else []
    return any(isinstance(label, str) and is_secret_name(label) for label in labels)


def _is_harmless(value: Any, name: object) -> bool:
    """Flags, fractions, round or small whole numbers and plain words. No token looks like them."""
    if isinstance(value, str):
        return bool(PLAIN_WORD.fullmatch(value) or _OBJECT.fullmatch(value)) or value == "-inf"
    if isinstance(value, int):
        return len(str(abs(value)).rstrip("0")) <= 5 or "seed" in str(name).lower()
    return True


def _env_keywords(env: Any) -> set[str]:
    """The keys of `env` that go to a registered env which is neither ours nor Gymnasium's."""
    env_id = env.get("id") if isinstance(env, dict) else None
    if not isinstance(env_id, str) or built_in_id(env_id) or env_id.lower() == "moog":
        return set()
    import gymnasium

    spec = next((s for i, s in gymnasium.registry.items() if i.lower() == env_id.lower()), None)
    is_known = spec is not None and str(spec.entry_point).startswith("gymnasium.")
    return set() if is_known else set(env) - set(imported(REGISTERED).model_fields)


class Redactor:
    """Gives the public form of one config's values. `env` is that config's `env` section."""

    def __init__(self, env: Any, folder: Path) -> None:
        self._keywords, self._folder = _env_keywords(env), folder
        self.hidden: dict[Key, Any] = {}

    def _users_part(self, key: Key) -> Key | None:
        """The names below the point where a value passes to the user's code, if it does."""
        if key[:1] == ("env",) and key[1:2] and key[1] in self._keywords:
            return key[1:]
        start = 2 if key[:1] == ("targets",) else 0  # a target may be called args
        return key[key.index("args", start) + 1 :] if "args" in key[start:] else None

    def public(self, value: Any, key: Key = ()) -> Any:
        """The value at `key` as JSON, with whatever is not safe to keep hidden."""
        return self._public(_json(value, str), key)

    def _public(self, value: Any, key: Key) -> Any:
        names = self._users_part(key)
        if isinstance(value, bool | None):
            return value
        if isinstance(value, str) and REFERENCE.search(value):
            return self._template(value, key)
        if names and any(map(is_secret_name, names)) and "${env:" not in str(value):
            return self._hide(value, key)
        if names and isinstance(value, dict | list) and _labels_a_secret(value):
            return self._hide(value, key)
        if isinstance(value, dict):
            if names is not None and not all(map(_PLAIN_KEY.fullmatch, value)):
                return self._hide(value, key)
            return {name: self._public(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self._public(item, (*key, index)) for index, item in enumerate(value)]
        if names is None:
            return self._own_text(value, key) if isinstance(value, str) else value
        if any(map(is_secret_name, names)):  # it stands beside a reference
            return self._hide(value, key)
        if _is_harmless(value, key[-1]):
            return value
        if isinstance(value, str) and os.path.exists(self._folder / os.path.expanduser(value)):
            return self._own_text(value, key)
        return self._hide(value, key)

    def _own_text(self, text: str, key: Key) -> str:
        if "://" in text:
            return self._hide(text, key)
        leaves_folder = (os.path.isabs(text) and len(text) > 1) or text.startswith("..")
        if leaves_folder and "\0" not in text:
            return relative_name(os.path.normpath(self._folder / text), self._folder)
        return text

    def _template(self, text: str, key: Key) -> str:
        """The references stay. The text around them may hold another secret, or a home path."""
        shown, end = "", 0
        for reference in [*REFERENCE.finditer(text), None]:
            around = text[end : reference.start() if reference else None]
            is_file_name = end and re.fullmatch(r"(/[\w-]{1,20})+\.\w{1,8}(:\w+)?", around)
            shown += around if is_file_name or not re.search(r"\w", around) else HIDDEN
            if reference:
                shown, end = shown + reference[0], reference.end()
        return shown

    def _hide(self, value: Any, key: Key) -> str:
        self.hidden[key] = value
        return HIDDEN


def as_json(value: Any, folder: Path, hide: bool = True) -> Any:
    """A whole config as JSON. With `hide` off, secrets and outside paths stay as they are."""
    if hide:
        return Redactor(value.get("env"), folder).public(value)

    def from_folder(text: str) -> str:
        is_inside = text.startswith(f"{folder}/") and "\0" not in text
        return relative_name(text, folder) if is_inside else text

    return _json(value, from_folder)


def setting_hash(config: Params, stored: Any, folder: Path) -> str:
    """Tells apart configs that `stored`, their public form, may not. The seed does not count."""
    if HIDDEN not in (text := str(stored)) and not REFERENCE.search(text):
        return ""
    setting = config.model_dump(exclude={"seed", "output"}, warnings=False)
    return json_hash(as_json(setting, folder, hide=False))


def with_references(stored: Any, references: Mapping[Key, str]) -> Any:
    """A config's JSON with each value that came from the environment put back as its reference."""
    for key, reference in references.items():
        stored = _with_reference(stored, key, reference)
    return stored


def _with_reference(stored: Any, key: Key, reference: str) -> Any:
    if isinstance(stored, dict):
        # At the end of the key, a short form such as `env: ID` has become a mapping.
        name = str(key[0]) if key else next((n for n in ("id", "class", "type") if n in stored), "")
        if name in stored:
            return {**stored, name: _with_reference(stored[name], key[1:], reference)}
        return stored
    if isinstance(stored, list) and key and isinstance(key[0], int) and key[0] < len(stored):
        item = _with_reference(stored[key[0]], key[1:], reference)
        return [*stored[: key[0]], item, *stored[key[0] + 1 :]]
    return stored if key else reference


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Each value that is no list or mapping, with its key."""
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*key, name))
    else:
        yield key, value
