"""The tables of policy and base types, and what their parameters share."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from basicgym_cli.core.contracts import Base, BatchEnv, Policy
from basicgym_cli.core.errors import ConfigError, nearest, under
from basicgym_cli.core.params import Params, imported, key
from basicgym_cli.usercode.loader import Loader

POLICIES = {
    "uniform": "policies.uniform:UniformParams",
    "categorical": "policies.categorical:CategoricalParams",
    "epsilon_greedy": "policies.epsilon_greedy:EpsilonGreedyParams",
    "softmax": "policies.softmax:SoftmaxParams",
    "truncated_gaussian": "policies.gaussian:TruncatedGaussianParams",
    "gaussian": "policies.gaussian:GaussianParams",
    "greedy": "policies.greedy:GreedyParams",
    "python": "policies.python:PythonPolicyParams",
}
BASES = {
    "expert": "policies.bases.expert:ExpertParams",
    "linear": "policies.bases.linear:LinearParams",
    "d3rlpy": "policies.bases.d3rlpy_model:D3rlpyParams",
    "python": "policies.python:PythonBaseParams",
}
_SHORT_FOR = {"random": {"type": "uniform"}, "expert": {"type": "greedy", "base": "expert"}}


def _parse_typed(table: dict[str, str], data: Any) -> Any:
    data = {"type": data} if isinstance(data, str) else data
    if not isinstance(data, Mapping) or "type" not in data:
        raise ConfigError(f"expected a mapping with `type`. Allowed: {', '.join(table)}")
    name = str(data["type"]).lower().replace("-", "_")
    if table is POLICIES and name in _SHORT_FOR:
        data = {**data, **_SHORT_FOR[name]}
        name = data["type"]
    if name not in table:
        hint = ". A model is written {type: d3rlpy, path: FILE}" * name.endswith(".d3")
        if table is POLICIES and name in BASES:
            hint = f". {name} is a base: write {{type: greedy, base: {{type: {name}, ...}}}}"
        raise ConfigError(f"unknown type {data['type']!r}. {nearest(name, table)}{hint}", "type")
    return imported(table[name]).parse({**data, "type": name})


class BaseParams(Params):
    type: str = key("The kind of base.")

    @abstractmethod
    def build(self, env: BatchEnv, loader: Loader) -> Base: ...


class PolicyParams(Params):
    type: str = key("The kind of policy.")
    actions: ClassVar[str] = "both"  # or "discrete", or "continuous"

    @abstractmethod
    def make(self, env: BatchEnv, loader: Loader) -> Policy: ...

    def build(self, env: BatchEnv, loader: Loader) -> Policy:
        kind = "discrete" if env.spec.actions.discrete else "continuous"
        if self.actions not in ("both", kind):
            fitting = [
                name for name, at in POLICIES.items() if imported(at).actions in ("both", kind)
            ]
            raise ConfigError(
                f"{self.type} needs {self.actions} actions, but this env's are {kind}. "
                f"Allowed: {', '.join(fitting)}",
                "type",
            )
        return self.make(env, loader)


AnyBase = Annotated[SerializeAsAny[BaseParams], BeforeValidator(partial(_parse_typed, BASES))]
AnyPolicy = Annotated[
    SerializeAsAny[PolicyParams], BeforeValidator(partial(_parse_typed, POLICIES))
]


class BasedParams(PolicyParams):
    base: AnyBase = key(
        "What scores the actions or gives the central one.", "expert", validate_default=True
    )

    def build_base(self, env: BatchEnv, loader: Loader) -> Base:
        with under("base"):
            return self.base.build(env, loader)
