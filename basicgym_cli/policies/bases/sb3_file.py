"""Opening a Stable-Baselines3 model. Its files are pickles, so this runs whatever they hold."""

import base64
import io
import json
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from basicgym_cli.core.errors import ConfigError

# Schedules and buffers are left unread: they often fail to load under another Python.
_NEEDED = ("policy_class", "policy_kwargs", "observation_space", "action_space")


@dataclass(frozen=True)
class Agent:
    """The parts of a model that act."""

    name: str
    policy: Any  # on the CPU, in evaluation mode
    normalizer: Any  # its VecNormalize, if it comes with one
    was_normalized: bool  # it is known to have been trained under one

    def __post_init__(self) -> None:
        vars(self)["__name__"] = self.name  # what a stored config calls it


def _unreadable(path: Path, what: str, error: Exception) -> ConfigError:
    if isinstance(error, ImportError | AttributeError):
        return ConfigError(
            f"{path.name} names a class that cannot be imported ({error}). "
            "Name the file that defines it, next to `path`, as in `code: extractors.py`"
        )
    return ConfigError(f"{path.name} is not {what}: {error}")


def _agent(name: str, attributes: dict[str, Any], weights: Any, normalizer: Any) -> Agent:
    """A new policy, from an algorithm's attributes and its policy's state dict."""
    import torch

    kind, options, observations, actions = (attributes[key] for key in _NEEDED)
    options = options | ({"use_sde": True} if attributes.get("use_sde") else {})
    with torch.random.fork_rng([]):
        policy = kind(observations, actions, lambda progress: 0.0, **options)
    policy.load_state_dict(weights)
    # On-policy algorithms keep raw observations only under VecNormalize. Others always do.
    was_normalized = "gae_lambda" in attributes and attributes["_last_original_obs"] is not None
    return Agent(name, policy.eval(), normalizer, was_normalized)


def from_file(path: Path) -> Agent:
    import torch

    try:
        with zipfile.ZipFile(path) as archive:
            attributes, weights = json.loads(archive.read("data")), archive.read("policy.pth")
        for key in _NEEDED:
            if pickled := attributes[key].get(":serialized:"):
                attributes[key] = pickle.loads(base64.b64decode(pickled))
        state = torch.load(io.BytesIO(weights), "cpu", weights_only=True)
        return _agent(path.name, attributes, state, None)
    except Exception as error:
        raise _unreadable(path, "a model written by Stable-Baselines3's save()", error) from error


def from_object(algorithm: Any) -> Agent:
    """A copy, without the env, the logger and the replay buffer, so that it can go to workers."""
    name = type(algorithm).__name__
    if not hasattr(algorithm, "policy"):
        raise ConfigError(f"pass the algorithm, such as a PPO, not a {name}")
    normalizer = algorithm.get_vec_normalize_env()
    return _agent(name, vars(algorithm), algorithm.policy.state_dict(), normalizer)


def read_normalizer(path: Path) -> Any:
    from stable_baselines3.common.vec_env import VecNormalize

    try:
        normalizer = pickle.loads(path.read_bytes())
        if not isinstance(normalizer, VecNormalize):
            raise TypeError(f"it holds a {type(normalizer).__name__}")
    except Exception as error:
        raise _unreadable(path, "a file written by VecNormalize.save()", error) from error
    return normalizer
