"""The top level of a config."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError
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
)
from basicgym_cli.envs.params import EnvParams, parse_env
from basicgym_cli.policies.params import AnyPolicy

Extra = Annotated[Literal["state", "expected_reward", "info"], AnyCase]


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
    record: Annotated[list[Extra], BeforeValidator(listed)] = key("Extra columns.", [])
    output: Output = key("File settings.", {}, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _fill_empty_sections(cls, data: Any) -> Any:
        """A heading whose lines are all commented out reads as null."""
        empty: dict[str, Any] = {"targets": {}, "record": [], "output": {}}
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
    def wants_truth(self) -> bool:
        return bool(self.targets) or self.truth is not None
