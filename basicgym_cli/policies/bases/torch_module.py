"""A bare torch module as a `python` base."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, blaming
from basicgym_cli.core.spaces import nest
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.bases import model
from basicgym_cli.policies.bases.perceptron import fastest, perceptron
from basicgym_cli.policies.bases.translate.chains import NotAPerceptron


def is_bare_module(found: Any, spec: EnvSpec) -> bool:
    """Whether it is a torch module that wants tensors. One that takes arrays is plain Python."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(found, torch.nn.Module):
        return False
    arrays = features.by_row(spec.fields, model.probes(spec).obs)
    try:
        with torch.random.fork_rng([]):
            found(nest(spec.observation_space, iter(arrays)))
    except TypeError, AttributeError:  # what torch says of an array
        return True
    except Exception:  # for any other, the run will report it, with its episode and step
        pass
    return False


def _tensors(result: Any, discrete: bool) -> list[Any]:
    """Scores, or a mean and any std, from what a module returned."""
    import torch

    if isinstance(result, tuple | list):
        is_normal = not discrete and len(result) == 2 and torch.is_tensor(result[0])
        result = result if is_normal else result[0]  # a value comes after it
    if isinstance(result, torch.distributions.Independent):
        result = result.base_dist
    if isinstance(result, torch.distributions.Categorical):
        return [result.logits]
    if isinstance(result, torch.distributions.Normal):
        return [result.mean, result.stddev]
    parts = result if isinstance(result, tuple | list) else [result]
    tensors = torch.broadcast_tensors(*map(torch.as_tensor, parts))
    return [tensor[:, None] if tensor.ndim == 1 else tensor for tensor in tensors]


def torch_base(
    name: str, module: Any, spec: EnvSpec, squash: tuple[Array, Array] | None
) -> model.Model:
    """It runs a copy of the module, on the CPU and in evaluation mode."""
    from basicgym_cli.policies.bases.translate import from_torch

    module, actions = from_torch.frozen_copy(module), spec.actions
    dtype = next((p.dtype for p in module.parameters() if p.is_floating_point()), None)

    def in_torch(inputs: Inputs) -> Sequence[Array]:
        with model.running_torch() as torch, blaming(name):
            arrays = (np.array(part, order="C") for part in model.network_inputs(spec, inputs))
            result = module(*(torch.from_numpy(x).to(dtype or torch.float32) for x in arrays))
            return model.by_lane(*_tensors(result, actions.discrete))

    env = model.Shapes(model.input_shapes(spec), actions.discrete, actions.size)
    try:
        first, *std = in_torch(model.probes(spec))
    except Exception as error:
        sizes = [part.in_features for part in module.modules() if hasattr(part, "in_features")]
        takes = f" Its first linear layer takes shape ({sizes[0]},)." if sizes else ""
        raise ConfigError(f"{error}.{takes} This env has {env}", "class") from error
    if first.shape[:-1] != (actions.size,):
        shape = first.shape[-2::-1]
        raise ConfigError(f"{name} gives outputs of shape {shape}; this env has {env}", "class")

    def translated() -> model.Forward:
        if any(map(features.is_image, spec.fields)):
            raise NotAPerceptron
        return perceptron(spec, from_torch.chains(module, 1 + len(std)))

    forward, mode = fastest(spec, model.as_logits(in_torch, spec), translated)
    no_sample = (
        None if actions.discrete or std else "returns one tensor; `sample` needs (mean, std)"
    )
    return model.Model(name, actions, forward, mode, squash=squash, no_sample=no_sample)
