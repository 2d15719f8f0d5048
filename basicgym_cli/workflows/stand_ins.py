"""An env and a behaviour of which only a manifest's description is known. Neither can run."""

from typing import Any

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs, Policy, Start, Step
from basicgym_cli.core.distribution import Distribution, Family
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.spaces import restore
from basicgym_cli.core.types import Json
from basicgym_cli.envs.params import EnvParams
from basicgym_cli.envs.request import EnvRequest
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.params import PolicyParams
from basicgym_cli.usercode.loader import Loader


def needs_config(what: str) -> UsageError:
    return UsageError(
        f"{what} cannot be rebuilt from the manifest alone, as reading a dataset runs none of your "
        "code; pass its config with --config"
    )


class _DescribedEnv(BatchEnv):
    def __init__(self, spec: EnvSpec) -> None:
        self.spec = spec

    def reset(self, noise: Noise, start: Array | None = None) -> Start:
        raise needs_config("the env")

    def step(self, state: Array, action: Array, noise: Noise) -> Step:
        raise needs_config("the env")

    def expert(self) -> Base:
        raise UsageError("only the spaces of this dataset's env are known, so it has no expert")


class DescribedEnvParams(EnvParams):
    """Enough of an env to build policies on."""

    observation: Json
    action: Json
    horizon: int | None
    masked: bool

    def build(self, loader: Loader, request: EnvRequest) -> BatchEnv:
        actions = Actions(restore(self.action))
        return _DescribedEnv(
            EnvSpec(restore(self.observation), actions, self.horizon, masked=self.masked)
        )


class _DescribedPolicy(Policy):
    def __init__(self, family: Family) -> None:
        self.family = family

    def distribution(self, inputs: Inputs) -> Distribution:
        raise needs_config("the behaviour")


class DescribedPolicyParams(PolicyParams):
    """Enough of a behaviour to tell which targets it can cover."""

    type: str = "described"
    family: Any

    def make(self, env: BatchEnv, loader: Loader) -> Policy:
        return _DescribedPolicy(self.family)
