"""A Stable-Baselines3 model as a base: PPO, A2C, DQN, SAC, TD3 or DDPG."""

import os
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from pydantic import WithJsonSchema, field_serializer, field_validator

from basicgym_cli.core import features
from basicgym_cli.core.actions import Actions
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, require, under
from basicgym_cli.core.params import optional_key
from basicgym_cli.core.spaces import Field, nest, observation_fields
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.bases import model, sb3_file
from basicgym_cli.policies.bases.perceptron import fastest, perceptron
from basicgym_cli.policies.bases.saved import SavedModelParams, shown
from basicgym_cli.policies.bases.sb3_file import Agent
from basicgym_cli.usercode.loader import Loader


class Sb3Params(SavedModelParams):
    """A model saved by Stable-Baselines3. Opening it runs its pickles, so it counts as code."""

    vecnormalize: Annotated[Any, WithJsonSchema({"type": ["string", "boolean"]})] = optional_key(
        "The file from VecNormalize.save(); false if the model takes raw observations."
    )

    @field_validator("path")
    @classmethod
    def _zip_or_agent(cls, path: Any) -> Any:
        if not isinstance(path, str):
            return sb3_file.from_object(path)
        return path if os.path.splitext(path)[1] else f"{path}.zip"  # as its save() names it

    @field_validator("vecnormalize")
    @classmethod
    def _file_or_normalizer(cls, value: Any) -> Any:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
        if not (value is None or value is False or hasattr(value, "normalize_obs")):
            raise ConfigError(f"must be the name of a file, or false, not {value!r:.60}")
        return value

    @field_serializer("vecnormalize")
    def _keep_normalizer(self, value: Any) -> Any:
        return shown(value)

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        require("stable_baselines3", "sb3")
        from basicgym_cli.policies.bases.translate import from_sb3

        self.import_code(loader)
        with under("path"):
            if isinstance(self.path, str):
                agent = sb3_file.from_file(loader.file(self.path))
            else:
                agent = loader.load(self.path)
            policy, spec = agent.policy, env.spec
            kind = from_sb3.kind_of(self.name, policy)
            _refuse_misfit(self.name, policy, spec)
        with under("vecnormalize"):
            normalizer = self._normalizer(agent, spec, loader)

        def in_library(inputs: Inputs) -> Sequence[Array]:
            obs = nest(spec.observation_space, iter(features.by_row(spec.fields, inputs.obs)))
            obs = normalizer.normalize_obs(obs) if normalizer else obs
            with model.running_torch():
                return model.by_lane(*from_sb3.outputs(policy, policy.obs_to_tensor(obs)[0]))

        forward, mode = fastest(
            spec, in_library, lambda: perceptron(spec, from_sb3.chains(policy, normalizer))
        )
        if not mode.batch_invariant:
            loader.dependencies.add_package("stable_baselines3")
        is_squashed = policy.squash_output and kind != "td3"
        squash = (spec.actions.low, spec.actions.high) if is_squashed else None
        no_sample = {"dqn": model.Q_VALUES, "td3": model.ONE_ACTION}.get(kind)
        return model.Model(
            self.name, spec.actions, forward, mode, squash=squash, no_sample=no_sample
        )

    def _normalizer(self, agent: Agent, spec: EnvSpec, loader: Loader) -> Any:
        """The VecNormalize that the observations go through, or None."""
        normalizer = agent.normalizer if self.vecnormalize is None else self.vecnormalize
        if normalizer is None and agent.was_normalized:
            raise ConfigError(
                f"{self.name} was trained under VecNormalize. Name the file from its save() here, "
                "or write false if it left the observations as they were"
            )
        if isinstance(normalizer, str):
            normalizer = sb3_file.read_normalizer(loader.file(normalizer))
        elif normalizer:
            loader.load(normalizer)  # a live object: the dataset is never taken as unchanged
        else:
            return None
        theirs = _shapes(observation_fields(normalizer.observation_space))
        if theirs != _shapes(spec.fields):
            raise ConfigError(
                f"it is for observations of shape {theirs}; this env has {_shapes(spec.fields)}"
            )
        return normalizer if normalizer.norm_obs else None


def _shapes(fields: Sequence[Field]) -> Any:
    """Shapes by name, with a Discrete as one-hot and an image's channels first."""

    def shape(field: Field) -> tuple[int, ...]:
        if len(field.shape) == 3 and field.dtype == "uint8":
            return features.channels_first(np.empty((0, *field.shape))).shape[1:]
        return (len(field.categories),) if field.categories else field.shape

    by_name = {field.name.removeprefix("obs_"): shape(field) for field in fields}
    return by_name.get("obs", by_name)


def _refuse_misfit(name: str, policy: Any, spec: EnvSpec) -> None:
    actions, ours = Actions(policy.action_space), spec.actions
    observations = _shapes(observation_fields(policy.observation_space))
    theirs = model.Shapes(observations, actions.discrete, actions.size)
    model.refuse_misfit(name, theirs, _shapes(spec.fields), ours)
    if isinstance(policy.action_space, spaces.Box) and not np.allclose(
        [actions.low, actions.high], [ours.low, ours.high]
    ):
        raise ConfigError(
            f"{name} is for actions from {actions.low} to {actions.high}; "
            f"this env's go from {ours.low} to {ours.high}"
        )
