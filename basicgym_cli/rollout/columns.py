"""The one table of a dataset's columns: their order, their types and what fills them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from basicgym_cli.core import limits
from basicgym_cli.core.contracts import Policy
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.spaces import NULL, Field


class Column(NamedTuple):
    field: Field
    # The loop puts it on the tape at each step, the tape derives it, or scoring adds it.
    filled_by: Literal["loop", "tape", "scoring"]


def target_fields(name: str, target: Policy, action_size: int) -> list[Field]:
    """A target's pscore, if it has one, and the parameters of its distribution."""
    fields = [Field(f"pscore_{name}", (), "float64")] if target.family.has_pscore else []
    return fields + [
        Field(f"{key}_{name}", (action_size,), "float32" if key == "center" else "float64")
        for key in target.family.parameters
    ]


def columns(
    spec: EnvSpec, behavior: Policy, targets: Mapping[str, Policy], record: Sequence[str]
) -> list[Column]:
    """All columns in their order, but for those of `info`, which only the rows can tell."""
    size, has_pscore = spec.actions.size, behavior.family.has_pscore
    scored = [f for name, target in targets.items() for f in target_fields(name, target, size)]
    optional = [
        (Field("mask", (size,), "bool"), spec.masked),
        (spec.state_field, "state" in record),
        (Field("expected_reward", (), "float64"), "expected_reward" in record),
    ]
    return [
        Column(Field("episode", (), "int64"), "tape"),
        Column(Field("step", (), "int32"), "tape"),
        *(Column(field, "loop") for field in spec.fields),
        Column(spec.actions.field, "loop"),
        Column(Field("reward", (), "float64"), "loop"),
        *(Column(replace(field, name=f"next_{field.name}"), "tape") for field in spec.fields),
        Column(Field("terminated", (), "bool"), "tape"),
        Column(Field("truncated", (), "bool"), "tape"),
        Column(Field("pscore", (), "float64" if has_pscore else NULL), "loop"),
        *(Column(field, "loop") for field in behavior.extra_fields),
        *(Column(field, "scoring") for field in scored),
        *(Column(field, "loop") for field, wanted in optional if field and wanted),
    ]


def taped_fields(spec: EnvSpec, behavior: Policy, record: Sequence[str]) -> list[Field]:
    """What a tape must keep for a dataset's rows."""
    table = columns(spec, behavior, {}, record)
    fields = [field for field, filled_by in table if filled_by == "loop" and field.dtype != NULL]
    infos = ("info", "start_info") if spec.has_info else ()
    return fields + [Field(name, (), "object") for name in infos]


def refuse_unstorable(fields: Sequence[Field]) -> None:
    count = sum(field.size if len(field.shape) == 1 else 1 for field in fields)
    if count > limits.COLUMNS:
        raise ConfigError(
            f"the dataset would have {count:,} columns; the limit is {limits.COLUMNS:,}", "env"
        )
    for names in ([field.name for field in fields], [c for field in fields for c in field.columns]):
        name, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise ConfigError(f"two columns would both be named {name!r}", "env")
