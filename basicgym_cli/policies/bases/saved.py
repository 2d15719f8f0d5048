"""The keys of a base that is a library's model: a file or, from Python, the model itself."""

import os
from typing import Annotated, Any

from pydantic import ValidationInfo, WithJsonSchema, field_serializer, field_validator

from basicgym_cli.core.errors import ConfigError, under
from basicgym_cli.core.params import key, optional_key
from basicgym_cli.policies.params import BaseParams, library_of
from basicgym_cli.usercode.loader import Loader, name_of

# A file's name or, from Python, an object.
FileOrObject = Annotated[Any, WithJsonSchema({"type": "string"})]


def shown(source: Any) -> Any:
    """A file's name or a live object, as a stored config has it."""
    return source if isinstance(source, str | bool | None) else f"<object {name_of(source)}>"


class SavedModelParams(BaseParams):
    path: FileOrObject = key("The model's file, relative to the config; from Python, or the model.")
    code: str | None = optional_key(
        "file.py or package.module, imported first: it defines your own classes in the model."
    )

    @field_validator("path")
    @classmethod
    def _file_or_model(cls, path: Any, info: ValidationInfo) -> Any:
        if isinstance(path, str | os.PathLike):
            return os.fspath(path)
        if library_of(path) != info.data.get("type"):
            raise ConfigError(f"must be the name of the model's file, not {path!r:.60}")
        return path

    @field_serializer("path")
    def _keep_objects(self, path: Any) -> Any:
        return shown(path)

    @property
    def name(self) -> str:
        return os.path.basename(self.path) if isinstance(self.path, str) else name_of(self.path)

    def import_code(self, loader: Loader) -> Any:
        with under("code"):
            return self.code and loader.module(self.code)
