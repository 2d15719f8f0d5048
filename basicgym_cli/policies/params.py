"""The tables of policy and base types, and what their parameters share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, SerializeAsAny

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Policy
from basicgym_cli.core.errors import ConfigError, nearest, under
from basicgym_cli.core.params import Params, imported, key, optional_key
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.usercode.loader import Loader

POLICIES = {
    "uniform": "policies.uniform:UniformParams",
    "categorical": "policies.categorical:CategoricalParams",
    "epsilon_greedy": "policies.epsilon_greedy:EpsilonGreedyParams",
    "softmax": "policies.softmax:SoftmaxParams",
    "truncated_gaussian": "policies.gaussian:TruncatedGaussianParams",
    "gaussian": "policies.gaussian:GaussianParams",
    "greedy": "policies.greedy:GreedyParams",
    "noisy": "policies.noisy:NoisyParams",
    "mixture": "policies.mixture:MixtureParams",
    "sample": "policies.sample:SampleParams",
    "table": "policies.table:TablePolicyParams",
    "python": "policies.python:PythonPolicyParams",
}
BASES = {
    "expert": "policies.bases.expert:ExpertParams",
    "linear": "policies.bases.linear:LinearParams",
    "d3rlpy": "policies.bases.d3rlpy_model:D3rlpyParams",
    "sb3": "policies.bases.sb3_model:Sb3Params",
    "onnx": "policies.bases.onnx_model:OnnxParams",
    "table": "policies.table:TableBaseParams",
    "python": "policies.python:PythonBaseParams",
}
_BASE_OF_PACKAGE = {"d3rlpy": "d3rlpy", "stable_baselines3": "sb3", "torch": "python"}
_BASE_OF_SUFFIX = {"d3": "d3rlpy", "zip": "sb3", "onnx": "onnx", "npy": "table"}
SHORT_FOR = {"random": {"type": "uniform"}, "expert": {"type": "greedy", "base": "expert"}}


def library_of(model: Any) -> str | None:
    """The type of base that takes this live object, if it is a model."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((name for package, name in _BASE_OF_PACKAGE.items() if package in packages), None)


def _parse_typed(table: dict[str, str], data: Any) -> Any:
    if library := library_of(data):  # as a policy, a live model means greedy on it
        base = {"type": library, "class" if library == "python" else "path": data}
        data = {"type": "greedy", "base": base} if table is POLICIES else base
    data = {"type": data} if isinstance(data, str) else data
    if not isinstance(data, Mapping) or "type" not in data:
        raise ConfigError(f"expected a mapping with `type`. Allowed: {', '.join(table)}")
    name = str(data["type"]).lower().replace("-", "_")
    if table is POLICIES and name in SHORT_FOR:
        if name == "expert" and (extra := next((k for k in data if k != "type"), None)):
            raise ConfigError(
                "`expert` takes no keys; it is short for {type: greedy, base: expert}. "
                "For noise around it, use epsilon_greedy or truncated_gaussian",
                extra,
            )
        data = {**data, **SHORT_FOR[name]}
        name = data["type"]
    if name not in table:
        library = _BASE_OF_SUFFIX.get(name.rpartition(".")[2])
        hint = f". A model is written {{type: {library}, path: FILE}}" if library else ""
        if table is POLICIES and name in BASES:
            hint = f". {name} is a base: write {{type: greedy, base: {{type: {name}, ...}}}}"
        raise ConfigError(f"unknown type {data['type']!r}. {nearest(name, table)}{hint}", "type")
    return imported(table[name]).parse({**data, "type": name})


class BaseParams(Params):
    type: str = key("The kind of base.")

    @abstractmethod
    def build(self, env: BatchEnv, loader: Loader) -> Base: ...


class SquashableParams(BaseParams):
    """A base that cannot tell by itself whether its mean goes through tanh."""

    squash: bool = optional_key(
        "Its mean, or a sample around it, goes through tanh and onto the action bounds.", False
    )

    def squash_range(self, actions: Actions) -> tuple[Array, Array] | None:
        if self.squash and (actions.discrete or not actions.bounded):
            raise ConfigError("squash needs continuous actions with finite bounds", "squash")
        return (actions.low, actions.high) if self.squash else None


# Gives the policy to use in the place of the one at this dotted key.
Rewrite = Callable[["PolicyParams", str], "PolicyParams"]


class PolicyParams(Params):
    type: str = key("The kind of policy.")
    actions: ClassVar[str] = "both"  # or "discrete", or "continuous"

    @abstractmethod
    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        """The policy, for an env that is known to have its kind of actions."""

    def rewritten(self, rewrite: Rewrite, *at: str) -> PolicyParams:
        """The result of `rewrite` on this policy, which stands at this key, or on its members."""
        return rewrite(self, ".".join(at))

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


def parse_policy(data: Any) -> PolicyParams:
    return _parse_typed(POLICIES, data)


AnyBase = Annotated[SerializeAsAny[BaseParams], BeforeValidator(partial(_parse_typed, BASES))]
AnyPolicy = Annotated[SerializeAsAny[PolicyParams], BeforeValidator(parse_policy)]


class BasedParams(PolicyParams):
    """The keys of a policy around a base."""

    adds_noise: ClassVar[bool] = True
    base: AnyBase = key(
        "What scores the actions or gives the central one.", "expert", validate_default=True
    )

    def build_base(self, env: BatchEnv, loader: Loader) -> Base:
        """The base. Unless `adds_noise` is false, its action must follow from its inputs."""
        with under("base"):
            base = self.base.build(env, loader)
        if base.draws_center and self.adds_noise:
            raise ConfigError(
                "this model draws its action at random, so noise around it has no known density; "
                "only greedy can use it",
                "base",
            )
        return base
