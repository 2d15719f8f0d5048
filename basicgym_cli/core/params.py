"""The base class and the value types of every part of a config."""

import importlib
import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError, nearest


class MaybeThousands(float):
    """A number typed like 10.000: ten to YAML, ten thousand to much of the world."""


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ConfigError(f"expected a number, not {str(value).lower()}")
    if isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]*(,\d+)+", value.strip()):
        raise ConfigError(
            f"{value!r} has a comma. Write decimals with a point (0.5) and thousands as 10_000"
        )
    return value


def _whole_number(value: Any) -> Any:
    if isinstance(value, MaybeThousands):
        raise ConfigError(f"{value:.3f} is ambiguous; write {int(value)} or {round(value * 1000)}")
    return _number(value)


TARGET_NAMES = "a target's name is letters, digits, _ and -, and not `behavior`"


def is_target_name(name: str) -> bool:
    return name != "behavior" and bool(re.fullmatch(r"[A-Za-z0-9_-]{1,100}", name))


def lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    """One value stands for a list of one."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return value if isinstance(value, list | tuple) else [value]


# Constraints come before the validators, so that they reach the JSON Schema.
_NUMBER, _WHOLE = BeforeValidator(_number), BeforeValidator(_whole_number)
Number = Annotated[float, Field(ge=-1e12, le=1e12), _NUMBER]
Probability = Annotated[float, Field(ge=0, le=1), _NUMBER]
Deviation = Annotated[float, Field(ge=0, le=1e12), _NUMBER]
# Below this, float32 actions are too coarse for a density to describe them.
Scale = Annotated[float, Field(ge=1e-6, le=1e12), _NUMBER]
Temperature = Annotated[float, Field(gt=0), _NUMBER]
Seed = Annotated[int, Field(ge=0, le=2**63 - 1), _WHOLE]
WorldSeed = Annotated[int, Field(ge=0, le=2**32 - 1), _WHOLE]
Count = Annotated[int, Field(ge=1), _WHOLE]
Episodes = Annotated[int, Field(ge=1, le=limits.EPISODES), _WHOLE]
Steps = Annotated[int, Field(ge=1, le=limits.HORIZON), _WHOLE]
Dimensions = Annotated[int, Field(ge=1, le=limits.DIMENSIONS), _WHOLE]
ActionCount = Annotated[int, Field(ge=1, le=limits.ACTIONS), _WHOLE]
Vector = Annotated[list[Number], BeforeValidator(listed)]
Matrix = Annotated[list[Vector], BeforeValidator(listed)]
AnyCase = BeforeValidator(lower_case)


class Params(BaseModel):
    """A validated part of a config."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and cls.model_config["extra"] == "forbid":
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if str(key).isdigit() and data[key] is None:
                    raise ConfigError("a comma split a number here; write 0.5, not 0,5", key)
                if key not in known:
                    hint = ". The class's own keywords go under args" * ("args" in known)
                    raise ConfigError(f"unknown key {key!r}. {nearest(key, known)}{hint}", key)
        return data

    @classmethod
    def parse(cls, data: Any) -> Self:
        """Validate, and report the first problem as a ConfigError."""
        try:
            return cls.model_validate(data)
        except ValidationError as invalid:
            problem = invalid.errors()[0]
        cause = problem.get("ctx", {}).get("error")
        if isinstance(cause, ConfigError):
            raise ConfigError(str(cause), *problem["loc"], *cause.key)
        if problem["type"] == "missing":
            raise ConfigError("this key is required", *problem["loc"])
        wanted = problem["msg"].replace("Input should", "must")
        if problem["type"] == "model_type":
            wanted = "must be a mapping of keys to values"
        raise ConfigError(f"{wanted}, not {problem['input']!r:.60}", *problem["loc"])


def key(description: str, default: Any = ..., **options: Any) -> Any:
    """A config key. Its description feeds the JSON Schema and the reference page."""
    return Field(default, description=description, **options)


def optional_key(description: str, default: Any = None, **options: Any) -> Any:
    """A key that the stored config leaves out while unset, so that adding it breaks no lock."""
    return key(description, default, exclude_if=lambda value: value == default, **options)


def imported(target: str) -> Any:
    """The object behind one of our own 'module:Name' table entries."""
    module, _, name = target.partition(":")
    return getattr(importlib.import_module(f"basicgym_cli.{module}"), name)
