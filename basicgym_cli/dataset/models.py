"""What `_manifest.json` and `_suite.json` hold. docs/format.md describes each key."""

import json
from typing import Annotated, Any, Literal, Self

import xxhash
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from basicgym_cli.core import spaces as space_types
from basicgym_cli.core.distribution import Family
from basicgym_cli.core.findings import Finding
from basicgym_cli.core.types import Json

FileName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]  # so never outside its folder
IMPORTED = "from_pandas"  # stands for the env and the policies of logs that were made elsewhere


class Stored(BaseModel):
    """A JSON document, or a part of one. A key that was not given is not written."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json", exclude_unset=True)


def json_hash(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def sealed(document: Json) -> Json:
    """The document with a checksum of the rest of it."""
    rest = {key: value for key, value in document.items() if key != "checksum"}
    return {**rest, "checksum": json_hash(rest)}


class Document(Stored):
    """A whole file. `document` is its JSON, which users see as `dataset.manifest`."""

    format_version: int
    digest: str
    episodes: int
    rows: int
    _document: Json | None = PrivateAttr(None)

    @classmethod
    def parse(cls, document: Json) -> Self:
        parsed = cls.model_validate(document)
        parsed._document = document
        return parsed

    @property
    def document(self) -> Json:
        self._document = self._document or sealed(self.as_json())
        return self._document

    @property
    def checksum(self) -> str:
        return self.document["checksum"]


class TrueValue(Stored):
    """A policy's expected discounted return, as `value`, with its standard error in `stderr`.

    `method` is "exact" or "monte_carlo". `quantiles` describe the return's distribution, and
    `score` is the normalised score, if the config has `references`.
    """

    value: float
    stderr: float
    method: Literal["exact", "monte_carlo"]
    episodes: int | None = None  # that were simulated
    # Of the discounted return with its reward noise, at the levels 0.005, 0.015, ..., 0.995.
    quantiles: list[float] | None = None
    quantile_episodes: int | None = None  # that they rest on, unless they are exact
    score: float | None = None  # only `value` gives it, and only with references


class Reference(Stored):
    """A policy's mean undiscounted return."""

    value: float
    stderr: float


class References(Stored):
    low: Reference
    high: Reference

    def score(self, undiscounted_return: Any) -> Any:
        """0 at the low reference and 100 at the high one, as in D4RL. It also takes arrays."""
        return 100 * (undiscounted_return - self.low.value) / (self.high.value - self.low.value)


class Coverage(Stored):
    """Whether the behaviour can take every action that a target takes."""

    covered: bool
    reason: str | None


class Spread(Stored):
    mean: float
    std: float
    min: int | float
    max: int | float


class Ends(Stored):
    """Counts of episodes. One with both flags counts as terminated."""

    terminated: int
    truncated: int


class MemberSummary(Stored):
    """The episodes that one member of a mixture ran."""

    episodes: int
    rows: int
    mean_return: float | None
    score: float | None = None


class Summary(Stored):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    returns: Spread = Field(validation_alias="return", serialization_alias="return")
    length: Spread
    ends: Ends
    mean_weight: dict[str, float]  # by target, over whole episodes
    effective_sample_size: dict[str, float]
    score: float | None = None  # of the mean return, if there are references
    members: dict[str, MemberSummary] = {}


class Spaces(Stored):
    observation: Json  # as `spaces.describe` gives them
    action: Json
    action_labels: list[Any] | None

    @model_validator(mode="after")
    def _check_spaces(self) -> Self:
        for space in (self.observation, self.action):
            space_types.restore(space)
        return self


class Column(Stored):
    name: str
    shape: tuple[int, ...]
    dtype: str = Field(pattern=r"^(null|bool|u?int(8|16|32|64)|float(16|32|64))$")


class Part(Stored):
    """One Parquet file."""

    name: FileName
    first_episode: int
    episodes: int
    rows: int
    bytes: int
    checksum: str
    blocks: str = ""  # see checked_file.py
    hash_sum: str


class Manifest(Document):
    true_values: dict[str, TrueValue]  # of `behavior` and each target, if they were asked for
    coverage: dict[str, Coverage]  # by target
    summary: Summary
    references: References | None = None
    solved: dict[str, Json] = {}  # by the policy's dotted key: what stands in for its `score`
    data_version: int
    config: Json
    config_hash: str
    setting_hash: str = ""  # of the config but for its seed, where `config` hides some of it
    sources: dict[str, str]
    files_read: dict[str, str] = {}  # beyond the sources, by the user's code
    files_written: list[str] = []  # by the user's code, and so no input
    findings: list[Finding] = []  # of the checks on that code
    dependencies: dict[str, str]
    packages: dict[str, str]
    horizon: int | None
    tabular: bool
    spaces: Spaces
    columns: list[Column]
    families: dict[str, Family]  # of `behavior` and each target
    track: list[str] | None = None
    action_context: list[list[float]] | None = None  # BasicEnv's vector for each discrete action
    info_columns: dict[str, str]
    piece_episodes: int
    planned_episodes: int | None = None  # with `transitions`, what the batches were cut for
    files: list[Part]

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, data: Any) -> Any:
        """Format 1 has no families; they follow from its few policy types."""
        if data["format_version"] > 1:
            return data
        config, action = data["config"], data["spaces"]["action"]
        policies = {"behavior": config["behavior"], **config["targets"]}
        return {**data, "families": {k: _family_of(p, action) for k, p in policies.items()}}

    @model_validator(mode="after")
    def _check_config(self) -> Self:
        if missing := {"env", "behavior", "targets", "gamma"} - self.config.keys():
            raise ValueError(f"its config lacks {min(missing)!r}")
        return self

    def updated(self, **changes: Any) -> Manifest:
        """A copy for memory alone, whose `document` shows the changes too."""
        changed = self.model_copy(update=changes)
        changed._document = None
        return changed

    @property
    def is_imported(self) -> bool:
        return bool(self.config["env"] == {"id": IMPORTED})

    @property
    def gamma(self) -> float:
        return float(self.config["gamma"])

    @property
    def targets(self) -> list[str]:
        return list(self.coverage)

    @property
    def fields(self) -> list[space_types.Field]:
        return [
            space_types.Field(column.name, column.shape, column.dtype) for column in self.columns
        ]


def _family_of(policy: Json, action_space: Json) -> Family:
    if action_space["type"] == "discrete":
        return Family("categorical", "some", ("probs",))
    given = policy.get("sigma")
    sigma = given and tuple(given if isinstance(given, list) else [given])
    return {
        "greedy": Family("point", "point", ("center",)),
        "uniform": Family("uniform", "all", ("center",)),
        "gaussian": Family("normal", "unbounded", ("center",), sigma),
        "truncated_gaussian": Family("truncated_normal", "all", ("center",), sigma),
    }[policy["type"]]


class Member(Stored):
    """One dataset of a suite."""

    name: FileName
    swept: Json
    digest: str
    episodes: int
    rows: int
    checksum: str  # its manifest's
    files: list[FileName]

    @classmethod
    def of(cls, name: str, swept: Json, manifest: Manifest) -> Member:
        copied = {key: getattr(manifest, key) for key in ("digest", "episodes", "rows", "checksum")}
        return cls(name=name, swept=swept, files=[part.name for part in manifest.files], **copied)


class SuiteIndex(Document):
    datasets: list[Member]
