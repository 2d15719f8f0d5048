"""An ONNX graph as a base."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.contracts import Base, BatchEnv, Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import BasicGymError, ConfigError, blaming, require, under
from basicgym_cli.core.params import key
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.layers import Activation, Function
from basicgym_cli.policies.bases import model
from basicgym_cli.policies.bases.perceptron import fastest, perceptron
from basicgym_cli.policies.bases.translate.chains import NotAPerceptron, then
from basicgym_cli.policies.params import SquashableParams
from basicgym_cli.usercode.loader import Loader

_RANDOM = ("Random", "Multinomial", "Bernoulli")  # how the names of operators that draw begin


class OnnxParams(SquashableParams):
    """An ONNX graph from a batch of observations to scores, to actions, or to (mean, std)."""

    path: str = key("The .onnx file, relative to the config.")

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        spec, name = env.spec, os.path.basename(self.path)
        with under("path"):
            session = _Session(name, self._read(name, loader), spec)
        library = session if session.chooses else model.as_logits(session, spec)
        forward, mode = fastest(spec, library, session.translated)
        if not mode.batch_invariant:
            loader.dependencies.add_package("onnxruntime")
        no_sample = None
        if session.chooses:
            no_sample = model.ONE_CHOICE
        elif not spec.actions.discrete and len(session.outputs) == 1:
            no_sample = "has no std: `sample` needs exactly two outputs, the mean and the std"
        squash = self.squash_range(spec.actions)
        return model.Model(name, spec.actions, forward, mode, squash=squash, no_sample=no_sample)

    def _read(self, name: str, loader: Loader) -> Any:
        onnx, path = require("onnx", "onnx"), loader.file(self.path)
        require("onnxruntime", "onnx")
        try:
            saved = onnx.load(path, format="protobuf", load_external_data=False)
            for tensor in saved.graph.initializer:  # large weights are kept in a file beside it
                for entry in tensor.external_data:
                    if entry.key == "location":
                        loader.file(os.path.join(os.path.dirname(self.path), entry.value))
            onnx.load_external_data_for_model(saved, str(path.parent))
        except BasicGymError:
            raise
        except Exception as error:
            raise ConfigError(f"{name} is not an ONNX model: {error}") from error
        if any(node.op_type.startswith(_RANDOM) for node in saved.graph.node):
            raise ConfigError(
                f"{name} draws random numbers, so its actions have no known probability. "
                "Export its logits, or its mean and std, and use `sample`"
            )
        return saved


def _fits(declared: Sequence[Any], shape: Sequence[int]) -> bool:
    """A declared size may be a name, which stands for any."""
    sizes = zip(declared, shape, strict=False)
    return len(declared) == len(shape) and all(a == b or not isinstance(a, int) for a, b in sizes)


class _Session:
    """The graph in onnxruntime, as a model's `forward`."""

    def __init__(self, name: str, saved: Any, spec: EnvSpec) -> None:
        import onnx
        import onnxruntime

        self._name, self._graph, self._spec = name, saved.graph, spec
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # its errors reach the user as ours
        try:
            self._session = onnxruntime.InferenceSession(
                saved.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise ConfigError(f"{name} is not an ONNX model that can run: {error}") from error
        self._inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        types = {entry.name: entry.type.tensor_type.elem_type for entry in saved.graph.input}
        self._dtypes = [onnx.helper.tensor_dtype_to_np_dtype(types[i.name]) for i in self._inputs]
        self.chooses = "int" in outputs[0].type  # its output is an action's index
        is_pair = len(outputs) == 2 and not spec.actions.discrete
        has_std = is_pair and not re.search("val|prob", outputs[1].name, re.IGNORECASE)
        self.outputs = [output.name for output in outputs[: 1 + has_std]]
        self._has_log_std = has_std and "log" in outputs[1].name.lower()
        # A graph exported on one observation, such as torch.zeros(4), has no axis for the batch.
        ranks = [len(entry.shape) for entry in self._inputs]
        self._batch_axes = int(ranks != [1] or spec.fields[0].shape == ())
        self._takes_raw = self._takes([field.shape for field in spec.fields])
        self._refuse_misfit(outputs[0].shape)

    @property
    def _shapes(self) -> list[tuple[Any, ...]]:
        """Of one observation, as the graph declares them."""
        return [tuple(entry.shape[self._batch_axes :]) for entry in self._inputs]

    def _takes(self, shapes: Sequence[tuple[int, ...]]) -> bool:
        return len(shapes) == len(self._shapes) and all(
            map(_fits, self._shapes, shapes, strict=True)
        )

    def _refuse_misfit(self, declared: Sequence[Any]) -> None:
        actions, ours = self._spec.actions, model.input_shapes(self._spec)
        theirs, output = self._shapes, tuple(declared[self._batch_axes :])
        fits = self._takes_raw or self._takes(ours)
        if fits:
            first, *rest = self._run(model.probes(self._spec))
            output = first.shape[1:]
            fits = first.shape[1] == (1 if self.chooses else actions.size)
            if rest and rest[0].shape[1] != actions.size:  # it is something else, such as a value
                self.outputs, self._has_log_std = self.outputs[:1], False
        if not fits or (self.chooses and not actions.discrete):
            gives = "an action's index" if self.chooses else f"outputs of shape {output}"
            raise ConfigError(
                f"{self._name} takes observations of shape {theirs} and gives {gives}; "
                f"this env has {model.Shapes(ours, actions.discrete, actions.size)}"
            )

    def _run(self, inputs: Inputs) -> list[Array]:
        """The outputs as (lane, value). A graph exported for a fixed batch size gets that size."""
        spec, lanes = self._spec, inputs.lanes
        raw = features.by_row(spec.fields, inputs.obs)
        parts = raw if self._takes_raw else model.network_inputs(spec, inputs)
        declared = self._inputs[0].shape[0] if self._batch_axes else 1
        batch = declared if isinstance(declared, int) else lanes
        results = []
        for start in range(0, lanes, batch):
            rows = np.arange(start, start + batch) % lanes if self._batch_axes else start
            feeds = zip(self._inputs, parts, self._dtypes, strict=True)
            with blaming(self._name):
                found = self._session.run(
                    self.outputs,
                    {entry.name: part[rows].astype(kind) for entry, part, kind in feeds},
                )
            # A std that is the same in every state may come once for the whole batch.
            by_row = (x.reshape(batch if x.size >= found[0].size else 1, -1) for x in found)
            results.append([np.broadcast_to(x, (batch, x.shape[1])) for x in by_row])
        return [np.concatenate(output)[:lanes] for output in zip(*results, strict=True)]

    def __call__(self, inputs: Inputs) -> Sequence[Array]:
        first, *rest = (output.T for output in self._run(inputs))
        if not self.chooses:
            return [first, *(map(np.exp, rest) if self._has_log_std else rest)]
        count = self._spec.actions.size
        if not ((first >= 0) & (first < count)).all():
            raise BasicGymError(f"{self._name} chose an action beyond this env's {count}")
        return [model.one_hot(first[0], count)]

    def translated(self) -> model.Forward:
        from basicgym_cli.policies.bases.translate import from_onnx

        spec = self._spec
        if any(
            field.categories if self._takes_raw else features.is_image(field)
            for field in spec.fields
        ):
            raise NotAPerceptron
        chains = from_onnx.chains(self._graph, len(self.outputs))
        if self._has_log_std:
            chains[1] = then(chains[1], Activation(Function.EXP))
        forward = perceptron(spec, chains)
        if not self.chooses:
            return forward
        if (count := len(forward(model.probes(spec))[0])) != spec.actions.size:
            raise ConfigError(
                f"{self._name} chooses among {count} actions; this env has {spec.actions.size}",
                "path",
            )
        return lambda inputs: [model.one_hot(forward(inputs)[0].argmax(axis=0), count)]
