"""The top level of a config."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    StrictBool,
    StrictInt,
    field_validator,
    model_validator,
)

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError, nearest
from basicgym_cli.core.params import (
    TARGET_NAMES,
    AnyCase,
    Count,
    Episodes,
    Params,
    Probability,
    Seed,
    Steps,
    is_target_name,
    key,
    listed,
    optional_key,
)
from basicgym_cli.envs.params import EnvParams, parse_env
from basicgym_cli.policies.params import AnyPolicy, PolicyParams, Rewrite
from basicgym_cli.policies.tunable import TunableParams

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
        "Episodes per policy. If absent, four times the logs', but from 100,000 to 4 million on a "
        "built-in env and from 1,000 to 400,000 on others.",
        None,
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


class ReferencePolicies(Params):
    """The policies whose mean returns are a score's 0 and 100."""

    low: AnyPolicy = key("The policy that scores 0.", "uniform", validate_default=True)
    high: AnyPolicy = key("The policy that scores 100.", "expert", validate_default=True)


def _references(value: Any) -> Any:
    return value or None if isinstance(value, bool | None) else ReferencePolicies.parse(value)


def _asks_for_a_score(policy: PolicyParams) -> bool:
    members: list[PolicyParams] = []

    def note(member: PolicyParams, key: str) -> PolicyParams:
        members.append(member)
        return member

    policy.rewritten(note)
    return any(isinstance(one, TunableParams) and one.score is not None for one in members)


class Config(Params):
    """One dataset."""

    model_config = ConfigDict(
        json_schema_extra={
            "anyOf": [{"required": [k]} for k in ("episodes", "transitions", "variants", "sweep")]
        }
    )

    seed: Seed = key("Seed of the episodes' randomness. It does not change the env's rules.", 0)
    episodes: Episodes = optional_key("Number of episodes. Give this or `transitions`.", 0)
    transitions: Episodes | None = optional_key(
        "In place of `episodes`: the fewest whole episodes that hold this many rows."
    )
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
    hide: Annotated[list[StrictInt | str], BeforeValidator(listed)] = optional_key(
        "Components of the observation, by number or Dict key, that the log leaves out.", []
    )
    references: Annotated[ReferencePolicies | StrictBool | None, BeforeValidator(_references)] = (
        optional_key("Asks for normalised scores: true, or the policies {low: ..., high: ...}.")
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
        empty: dict[str, Any] = {
            "targets": {},
            "record": [],
            "inputs": [],
            "hide": [],
            "output": {},
        }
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
            if not is_target_name(str(name)):
                raise ConfigError(TARGET_NAMES, name)
        return {str(name): policy for name, policy in targets.items()}

    @field_validator("record")
    @classmethod
    def _in_one_order(cls, record: list[str]) -> list[str]:
        return sorted(set(record))

    @model_validator(mode="after")
    def _check_size_and_references(self) -> Self:
        if not (self.episodes or self.transitions):
            raise ConfigError("this key is required, or `transitions` in its place", "episodes")
        if self.episodes and self.transitions:
            raise ConfigError("give `episodes` or `transitions`, not both", "transitions")
        for name, policy in self.reference_policies.items():
            if _asks_for_a_score(policy):
                raise ConfigError(
                    "a reference defines scores, so it cannot have one", "references", name
                )
        return self

    @property
    def reference_policies(self) -> dict[str, PolicyParams]:
        """`low` and `high`, if the config wants scores."""
        if isinstance(self.references, ReferencePolicies):
            return dict(self.references)
        if self.references or any(map(_asks_for_a_score, [self.behavior, *self.targets.values()])):
            return dict(ReferencePolicies.parse({}))
        return {}

    def rewritten(self, rewrite: Rewrite) -> Self:
        """With `rewrite` applied to the behaviour, the targets and their members."""
        behavior = self.behavior.rewritten(rewrite, "behavior")
        targets = {name: p.rewritten(rewrite, "targets", name) for name, p in self.targets.items()}
        return self.model_copy(update={"behavior": behavior, "targets": targets})

    @property
    def info_keys(self) -> tuple[str, ...]:
        """Those that `record` names one by one."""
        return tuple(name.removeprefix("info.") for name in self.record if name.startswith("info."))

    @property
    def wants_truth(self) -> bool:
        return bool(self.targets) or self.truth is not None
