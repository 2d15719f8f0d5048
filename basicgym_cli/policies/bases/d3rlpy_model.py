"""A saved d3rlpy model as a base."""

import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs
from basicgym_cli.core.errors import ConfigError, require, under
from basicgym_cli.core.params import key
from basicgym_cli.core.run_mode import ON_ARRAYS
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.policies.params import BaseParams
from basicgym_cli.usercode.loader import Loader
from basicgym_cli.usercode.results import finite


class D3rlpyParams(BaseParams):
    """A model saved by d3rlpy's `algo.save`: its Q values or logits, or its best action."""

    path: str = key("The .d3 file, relative to the config.")

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        with under("path"):
            path = loader.file(self.path)
            require("d3rlpy", "d3rlpy")
            loader.dependencies.add_package("d3rlpy")
            return _Network(_load(path), path.name, env)


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(
            f"it names the Python object {module}.{name}, which could run code"
        )


def _load(path: Path) -> Any:
    import torch
    from d3rlpy.base import LearnableConfigWithShape

    try:
        saved = _PlainUnpickler(io.BytesIO(path.read_bytes())).load()
        # d3rlpy's own torch.load obeys an environment variable that allows code. This one does not.
        torch.load(io.BytesIO(saved["torch"]), map_location="cpu", weights_only=True)
        algo = LearnableConfigWithShape.deserialize(saved["config"]).create("cpu:0")
        assert algo.impl is not None
        algo.impl.load_model(io.BytesIO(saved["torch"]))
    except Exception as error:
        cause = str(error).partition("\n")[0]
        if "persistent id" in cause:
            cause = "it holds weights alone, as save_model() writes them"
        raise ConfigError(
            f"{path.name} is not a model written by d3rlpy's algo.save(): {cause}"
        ) from error
    if not hasattr(algo, "predict_value"):
        raise ConfigError(
            f"{path.name} holds a {type(algo).__name__}, which needs the episode's history"
        )
    algo.impl.modules.set_eval()  # or dropout and batch norm would act as in training
    return algo


class _Network(Base):
    own_mode = ON_ARRAYS

    def __init__(self, algo: Any, name: str, env: BatchEnv) -> None:
        self._algo, self._name, self._env = algo, name, env
        self.n_actions = env.spec.actions.size
        zeros = tuple(np.zeros((field.size, 1), field.dtype) for field in env.spec.fields)
        example = self._inputs(zeros)
        shape, theirs = [part.shape[1:] for part in example], algo.observation_shape
        model = (
            [tuple(s) for s in ([theirs] if isinstance(theirs[0], int) else theirs)],
            algo.get_action_type().name.lower(),
            algo.action_size,
        )
        ours = (
            shape,
            "discrete" if env.spec.actions.discrete else "continuous",
            env.spec.actions.size,
        )
        if model != ours:
            wording = "observations of shape {} and {} actions of size {}"
            raise ConfigError(
                f"{name} is for {wording.format(*model)}; this env has {wording.format(*ours)}"
            )
        if not env.spec.actions.discrete:  # BCQ and BEAR pick the best of some sampled actions
            first, second = (self.center(Inputs(zeros)) for _ in range(2))
            self.draws_center = not np.array_equal(first, second)

    def _inputs(self, obs: Observation) -> list[Array]:
        return features.network_inputs(
            self._env.spec.fields, features.by_row(self._env.spec.fields, obs)
        )

    @contextmanager
    def _forward(self, obs: Observation) -> Iterator[Any]:
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the bits would depend on the number
        try:
            with torch.no_grad():
                parts = [
                    torch.from_numpy(np.array(part, np.float32, order="C"))
                    for part in self._inputs(obs)
                ]
                x = parts[0] if len(parts) == 1 else parts
                scaler = self._algo.observation_scaler
                yield scaler.transform(x) if scaler else x
        finally:
            torch.set_num_threads(threads)

    def scores(self, inputs: Inputs) -> Array:
        impl, kind = self._algo.impl, type(self._algo).__name__
        if kind == "DiscreteBCQ":  # it picks among the actions that its imitator allows
            return super().scores(inputs)
        with self._forward(inputs.obs) as x:
            if kind in ("DiscreteBC", "DiscreteSAC"):
                network = impl.modules.imitator if kind == "DiscreteBC" else impl.modules.policy
                scores = network(x).logits
            else:
                scores = impl._q_func_forwarder.compute_expected_q(x)
        return np.ascontiguousarray(finite(self._name, scores.numpy()).T, np.float64)

    def best(self, inputs: Inputs) -> Array:
        if type(self._algo).__name__ != "DiscreteBCQ":
            return super().best(inputs)
        with self._forward(inputs.obs) as x:
            return self._algo.impl.predict_best_action(x).numpy().astype(np.int32)

    def center(self, inputs: Inputs) -> Array:
        with self._forward(inputs.obs) as x:
            action, scaler = self._algo.impl.predict_best_action(x), self._algo.action_scaler
            action = scaler.reverse_transform(action) if scaler else action
        return self._env.spec.actions.clip(finite(self._name, action.numpy()).T)
