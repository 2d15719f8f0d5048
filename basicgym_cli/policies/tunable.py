"""Policies whose noise can be given as a `score`, and is then solved for."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import ConfigDict, model_validator

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import BatchEnv, Policy
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.params import Number, optional_key
from basicgym_cli.policies.params import BasedParams
from basicgym_cli.usercode.loader import Loader


def _require_one(schema: dict[str, Any], model: Any) -> None:
    schema["oneOf"] = [{"required": [name]} for name in dict.fromkeys([model.knob, "score"])]


def rounded(value: float) -> float:
    """To as many digits as a user would type."""
    return float(f"{value:.5g}")


def odds(noise: float) -> float:
    """[0, 1] stretched over the positive numbers, by arithmetic that is the same on every CPU."""
    return float(np.clip(noise / max(1 - noise, 1e-9), 1e-6, 1e4))


class TunableParams(BasedParams):
    model_config = ConfigDict(json_schema_extra=_require_one)

    knob: ClassVar[str] = "score"  # the key that `score` stands in for
    score: Number | None = optional_key(
        "In place of the noise: the normalised score that it should give, where 0 is the low "
        "reference and 100 the high one."
    )

    @model_validator(mode="after")
    def _check_one_is_given(self) -> Self:
        given = {name for name in (self.knob, "score") if getattr(self, name) is not None}
        if not given:
            other = ", or `score` in its place" * (self.knob != "score")
            raise ConfigError(f"this key is required{other}", self.knob)
        if len(given) > 1:
            raise ConfigError(f"give `{self.knob}` or `score`, not both", "score")
        return self

    @abstractmethod
    def at(self, noise: float, actions: Actions) -> TunableParams:
        """The policy with its knob set, from its greediest at 0 to its most random at 1."""

    def with_knob(self, value: Any) -> Self:
        return self.model_copy(update={self.knob: value, "score": None})

    def build(self, env: BatchEnv, loader: Loader) -> Policy:
        if self.score is None:
            return super().build(env, loader)
        # Until it is solved, any noise shows whether the policy fits and which columns it has.
        return self.at(0.5, env.spec.actions).build(env, loader)
