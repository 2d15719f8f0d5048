"""Opening a d3rlpy model, from a .d3 file or a live object, without running any pickled code."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from basicgym_cli.core.errors import BasicGymError, ConfigError
from basicgym_cli.core.types import Json
from basicgym_cli.policies.bases.translate.torch_file import PlainUnpickler


class Saved(NamedTuple):
    """What `algo.save` writes."""

    name: str
    described: Json  # observation_shape, action_size, and config: the algorithm's {type, params}
    weights: bytes  # as `torch.save` wrote them


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report whatever the block raises as a fault of the model's file."""
    try:
        yield
    except BasicGymError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        if "persistent id" in cause:
            cause = "it holds weights alone, as save_model() writes them"
        if isinstance(error, KeyError):
            cause = f"it has no {cause}"
        message = f"{name} is not a model written by d3rlpy's algo.save(): {cause}"
        raise ConfigError(message) from error


def from_file(path: Path) -> Saved:
    with reading(path.name):
        saved = PlainUnpickler(path.read_bytes()).load()
        return Saved(path.name, json.loads(saved["config"]), saved["torch"])


def from_object(algo: Any) -> Saved:
    from d3rlpy.base import LearnableConfigWithShape

    name, weights = type(algo).__name__, io.BytesIO()
    if hasattr(algo, "base_policy"):  # greedy on it would drop its noise unseen
        raise ConfigError(f"pass this {name}'s base_policy, as the base of a policy of ours")
    scalers = (
        getattr(algo, f"{part}_scaler", None) for part in ("observation", "action", "reward")
    )
    if getattr(algo, "impl", None) is None or not all(s.built for s in scalers if s):
        raise ConfigError(f"this {name} is not a trained algorithm; pass one after its fit()")
    algo.impl.save_model(weights)
    config = LearnableConfigWithShape(algo.impl.observation_shape, algo.action_size, algo.config)
    return Saved(name, json.loads(config.serialize()), weights.getvalue())


def _registries() -> dict[type, dict[str, type]]:
    """For each kind of part, such as an encoder factory, d3rlpy's classes by their saved names."""
    from d3rlpy.serializable_config import CONFIG_STORAGE

    return {kind: entry.config_list for kind, entry in CONFIG_STORAGE.items()}


def register_classes(import_module: Callable[[], Any]) -> None:
    """Import the user's module, and register its classes with d3rlpy if it has not done so."""
    earlier = {kind: dict(classes) for kind, classes in _registries().items()}
    for classes in _registries().values():  # d3rlpy refuses a name twice, as on a second import
        for name in [n for n, c in classes.items() if not c.__module__.startswith("d3rlpy.")]:
            del classes[name]
    try:
        defined = [found for found in vars(import_module()).values() if isinstance(found, type)]
    finally:
        for kind, classes in _registries().items():
            classes |= earlier[kind] | classes
    for kind, classes in _registries().items():
        own = [c for c in defined if issubclass(c, kind) and "get_type" in vars(c)]
        classes |= {c.get_type(): c for c in own if not c.__module__.startswith("d3rlpy.")}  # type: ignore[attr-defined]


def _refuse_unregistered(saved: Saved) -> None:
    config, known = saved.described["config"], {"none"}.union(*_registries().values())
    for key, part in ({"algorithm": config} | config["params"]).items():
        if isinstance(part, dict) and part.get("type", "none") not in known:
            raise ConfigError(
                f"{saved.name} has the {key} {part['type']!r}, which is not registered with "
                "d3rlpy. Name the file that defines its class next to `path`: `code: encoders.py`"
            )


def to_algorithm(saved: Saved) -> Any:
    """The model in d3rlpy, on the CPU."""
    import torch
    from d3rlpy.base import LearnableConfigWithShape

    _refuse_unregistered(saved)
    with reading(saved.name), torch.random.fork_rng([]):
        # d3rlpy's own torch.load obeys an environment variable that allows code. This one does not.
        torch.load(io.BytesIO(saved.weights), map_location="cpu", weights_only=True)
        algo = LearnableConfigWithShape.deserialize_from_dict(saved.described).create("cpu:0")
        algo.impl.load_model(io.BytesIO(saved.weights))
    return algo
