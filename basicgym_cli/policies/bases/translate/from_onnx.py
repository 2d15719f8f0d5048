"""An ONNX graph's layers. Importing this imports onnx."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from basicgym_cli.numerics.layers import (
    Activation,
    Clip,
    Dense,
    Function,
    LayerNorm,
    Rescale,
    batch_norm,
)
from basicgym_cli.policies.bases.translate.chains import (
    Chain,
    NotAPerceptron,
    arithmetic,
    per_value,
    then,
)

_FUNCTIONS = {
    "Relu": (Function.RELU, 1.0),
    "LeakyRelu": (Function.LEAKY_RELU, 0.01),
    "Elu": (Function.ELU, 1.0),
    "Tanh": (Function.TANH, 1.0),
    "Sigmoid": (Function.SIGMOID, 1.0),
    "Gelu": (Function.GELU, 1.0),
    "Softplus": (Function.SOFTPLUS, 1.0),
    "Exp": (Function.EXP, 1.0),
}
_ARITHMETIC = {"Add": "add", "Sub": "sub", "Mul": "mul", "Div": "truediv"}
# These keep an observation's values and their order. The caller compares our outputs with
# onnxruntime's, which shows a graph that goes on to use the new shape.
_RESHAPING = {"Identity", "Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Expand"}
_CLOSING = {"Softmax", "LogSoftmax", "ArgMax"}


def _matrix(value: Any) -> Any:
    if isinstance(value, list) or np.ndim(value) != 2:
        raise NotAPerceptron
    return value


def _layers(kind: str, options: dict[str, Any], *operands: Any) -> Chain:
    """What an operator does to its first input. `operands` are its others; None if left out."""
    first, second, *rest = (*operands, None, None)

    def given(value: Any, default: float) -> Any:
        return default if value is None else per_value(value)

    if kind in _FUNCTIONS and options.get("approximate", b"none") == b"none":
        function, alpha = _FUNCTIONS[kind]
        return [Activation(function, options.get("alpha", alpha))]
    if kind in ("Gemm", "MatMul") and not options.get("transA"):
        weights = _matrix(first) if options.get("transB") else _matrix(first).T
        bias = options.get("beta", 1) * given(second, 0.0)
        return [Dense(options.get("alpha", 1) * weights, bias)]
    if kind == "Clip":
        low, high = options.get("min", -np.inf), options.get("max", np.inf)
        return [Clip(given(first, low), given(second, high))]
    if kind == "LayerNormalization":
        epsilon = options.get("epsilon", 1e-5)
        return [LayerNorm(epsilon), Rescale(per_value(first), given(second, 0.0))]
    if kind == "BatchNormalization":
        mean, variance = map(per_value, rest[:2])
        scaled = Rescale(per_value(first), per_value(second))
        return [batch_norm(mean, variance, options.get("epsilon", 1e-5)), scaled]
    if kind == "Cast" and options["to"] in (TensorProto.FLOAT, TensorProto.DOUBLE):
        return []
    # d3rlpy stacks its critics along a new first axis, and averages them, even if it has one.
    if kind == "Concat" and not operands:
        return []
    if kind == "ReduceMean" and options.get("axes") == [0] and not options.get("keepdims", 1):
        return []
    raise NotAPerceptron


def _evaluate(node: Any, value: Callable[[str], Any]) -> Any:
    kind = node.op_type if node.domain in ("", "ai.onnx") else None
    options = {option.name: helper.get_attribute_value(option) for option in node.attribute}
    if kind in ("Constant", "ConstantOfShape") and "value" in options:
        return numpy_helper.to_array(options["value"])
    if kind in _RESHAPING:
        return value(node.input[0])
    if kind in _ARITHMETIC:
        return arithmetic(_ARITHMETIC[kind], *map(value, node.input))
    if kind is None or not node.input:
        raise NotAPerceptron
    operands = (value(name) if name else None for name in node.input[1:])
    layers = _layers(kind, options, *operands)
    return then(value(node.input[0]), *layers)


def chains(graph: Any, wanted: int) -> list[Any]:
    """The first `wanted` outputs of a graph with one input, each as a chain or a constant.

    A closing softmax or argmax is left out, which gives logits or scores.
    """
    stored = {tensor.name: tensor for tensor in graph.initializer}
    nodes = {node.output[0]: node for node in graph.node}
    inputs = [entry.name for entry in graph.input if entry.name not in stored]

    @functools.cache  # outputs that share layers must share the same objects
    def value(name: str) -> Any:
        if name in stored:
            return numpy_helper.to_array(stored[name])
        if name in nodes:
            return _evaluate(nodes[name], value)
        if [name] == inputs:
            return Chain()
        raise NotAPerceptron

    def before_closing(name: str) -> str:
        while name in nodes and nodes[name].op_type in _CLOSING | {"Reshape"}:
            name = nodes[name].input[0]
        return name

    return [value(before_closing(output.name)) for output in graph.output[:wanted]]
