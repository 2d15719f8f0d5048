"""The top level of a config."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError, nearest
from basicgym_cli.core.params import (
    AnyCase,
    Count,
    Episodes,
    Params,
    Probability,
    Seed,
    Steps,
    key,
    listed,
    optional_key,
)
from basicgym_cli.envs.params import EnvParams, parse_env
from basicgym_cli.policies.params import AnyPolicy

_EXTRAS = ("state", "expected_reward", "info")


def _extra(name: Any) -> Any:
    kind, dot, info_key = str(name).partition(".")
    if kind.lower() not in _EXTRAS or (dot and not (kind.lower() == "info" and info_key)):
        raise ConfigError(f"cannot record {name!r:.60}. {nearest(name, [*_EXTRAS, 'info.KEY'])}")
    return kind.lower() + dot + info_key


Extra = Annotated[str, BeforeValidator(_extra)]


class Truth(Params):
    """How true values are simulated where they cannot be computed exactly."""

    episodes: Annotated[Episodes, Field(ge=2)] | None = key(
        "Episodes per policy: 100,000 on a built-in env and 1,000 on others if absent.", None
    )


class Output(Params):
    """How rows are stored. Neither key changes the rows or the digest."""

    compression: Annotated[Literal["snappy", "lz4", "zstd", "gzip", "brotli", "none"], AnyCase] = (
        key("The Parquet codec.", "snappy")
    )
    rows_per_file: Count | None = key(
        "A guide, as files hold whole episodes. If absent, up to 5 million, and fewer so that "
        "workers have files to share.",
        None,
    )


class Config(Params):
    """One dataset."""

    seed: Seed = key("Seed of the data's noise. The world comes from the env's own keys.", 0)
    episodes: Episodes = key("Number of episodes.")
    gamma: Probability = key("Discount, for true values and estimates.", 1.0)
    max_steps: Steps | None = key(
        "Replaces the env's time limit. An env that ends itself still does.", None
    )
    env: Annotated[SerializeAsAny[EnvParams], BeforeValidator(parse_env)] = key(
        "An env id, or a mapping with `id` or `class` and the env's keys."
    )
    behavior: AnyPolicy = key("The policy that acts.", "uniform", validate_default=True)
    targets: dict[str, AnyPolicy] = key("Policies to value, by name: letters, digits, _ and -.", {})
    truth: Truth | None = key(
        "Asks for true values. They are also computed when there are targets.", None
    )
    record: Annotated[list[Extra], BeforeValidator(listed)] = key(
        "Extra columns: state, expected_reward, info, or info.KEY for one key of it.", []
    )
    inputs: Annotated[list[str], BeforeValidator(listed)] = optional_key(
        "Files and folders that decide the rows, beyond those that Python is seen to open.", []
    )
    unchecked: bool = optional_key(
        "Publish even if the checks find your code unsound. The findings are stored.", False
    )
    output: Output = key("File settings.", {}, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _fill_empty_sections(cls, data: Any) -> Any:
        """A heading whose lines are all commented out reads as null."""
        empty: dict[str, Any] = {"targets": {}, "record": [], "inputs": [], "output": {}}
        return (
            {k: empty.get(k) if v is None else v for k, v in data.items()}
            if isinstance(data, dict)
            else data
        )

    @field_validator("targets", mode="before")
    @classmethod
    def _check_names(cls, targets: Any) -> Any:
        if not isinstance(targets, dict):
            return targets
        if len(targets) > limits.TARGETS:
            raise ConfigError(f"{len(targets)} targets; the limit is {limits.TARGETS}")
        for name in targets:
            if name == "behavior" or not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", str(name)):
                raise ConfigError(
                    "a target's name is letters, digits, _ and -, and not `behavior`", name
                )
        return {str(name): policy for name, policy in targets.items()}

    @field_validator("record")
    @classmethod
    def _in_one_order(cls, record: list[str]) -> list[str]:
        return sorted(set(record))

    @property
    def info_keys(self) -> tuple[str, ...]:
        """Those that `record` names one by one."""
        return tuple(name.removeprefix("info.") for name in self.record if name.startswith("info."))

    @property
    def wants_truth(self) -> bool:
        return bool(self.targets) or self.truth is not None
