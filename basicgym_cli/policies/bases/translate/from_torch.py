"""A torch module's layers, found by tracing its `forward`. Importing this imports torch."""

import copy
import functools
import operator
from typing import Any

import numpy as np
from torch import Tensor, fx, nn, no_grad
from torch.overrides import TorchFunctionMode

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

_FUNCTIONS = {function.name.lower(): function for function in Function} | {"silu": Function.SWISH}
_OPTIONS = {"leaky_relu": ("negative_slope", 0.01), "elu": ("alpha", 1.0)}
_ARITHMETIC = {"add": "add", "sub": "sub", "mul": "mul", "div": "truediv", "truediv": "truediv"}
_MODULES = {
    nn.ReLU: Function.RELU,
    nn.Tanh: Function.TANH,
    nn.Sigmoid: Function.SIGMOID,
    nn.SiLU: Function.SWISH,
}


class _CopyingWithoutHistory(TorchFunctionMode):
    """A trained module often keeps some results, and torch cannot copy those with a gradient."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))


def frozen_copy(module: Any) -> Any:
    """A copy on the CPU, in evaluation mode."""
    with no_grad(), _CopyingWithoutHistory():
        copied = copy.deepcopy(module)
    return copied.cpu().eval()


def to_array(tensor: Any) -> Any:
    return tensor.detach().cpu().double().numpy()


def _scale_and_shift(module: Any) -> Rescale:
    scale = 1.0 if module.weight is None else to_array(module.weight)
    return Rescale(scale, 0.0 if module.bias is None else to_array(module.bias))


def _module(module: Any) -> Chain:
    kind = type(module)  # a subclass may compute anything
    if module._forward_hooks or module._forward_pre_hooks:
        raise NotAPerceptron
    if kind is nn.Linear:
        bias = 0.0 if module.bias is None else to_array(module.bias)
        return [Dense(to_array(module.weight), bias)]
    if kind in _MODULES:
        return [Activation(_MODULES[kind])]
    if kind is nn.LeakyReLU:
        return [Activation(Function.LEAKY_RELU, module.negative_slope)]
    if kind is nn.ELU:
        return [Activation(Function.ELU, module.alpha)]
    if kind is nn.GELU and module.approximate == "none":
        return [Activation(Function.GELU)]
    if kind is nn.Softplus and module.beta == 1:
        return [Activation(Function.SOFTPLUS)]
    if kind is nn.LayerNorm and len(module.normalized_shape) == 1:
        return [LayerNorm(module.eps), _scale_and_shift(module)]
    if kind is nn.BatchNorm1d and module.track_running_stats:
        statistics = to_array(module.running_mean), to_array(module.running_var)
        return [batch_norm(*statistics, module.eps), _scale_and_shift(module)]
    if kind in (nn.Identity, nn.Dropout) or (kind is nn.Flatten and module.start_dim == 1):
        return []
    raise NotAPerceptron


def _call(name: str, x: Any = None, /, *args: Any, **options: Any) -> Any:
    """A function of torch, or a tensor's method, on a chain or on a constant."""
    options = {key: value for key, value in options.items() if key != "inplace"}
    if name in _ARITHMETIC and not options:
        return arithmetic(_ARITHMETIC[name], x, *args)
    if name in ("clamp", "clip"):
        bounds = {"min": -np.inf, "max": np.inf}
        given = dict(zip(bounds, args, strict=False)) | options
        bounds |= {side: per_value(bound) for side, bound in given.items() if bound is not None}
        return then(x, Clip(*bounds.values()))
    if name in _OPTIONS:
        option, default = _OPTIONS[name]
        alpha = args[0] if args else options.get(option, default)
        return then(x, Activation(_FUNCTIONS[name], alpha))
    if name in _FUNCTIONS and not args and not options:
        return then(x, Activation(_FUNCTIONS[name]))
    if name == "float" or (name == "flatten" and [*args, *options.values()] == [1]):
        return x
    raise NotAPerceptron


def _name(node: Any) -> str:
    if node.op == "call_method":
        return node.target
    is_known = (node.target.__module__ or "").startswith(("torch", "_operator"))
    return node.target.__name__ if is_known else ""


def chains(module: Any, wanted: int = 1) -> list[Any]:
    """The first `wanted` results of a module with one input, each as a chain or a constant.

    A closing softmax is left out, which gives logits.
    """
    try:
        traced = fx.symbolic_trace(nn.Sequential(frozen_copy(module)).eval())
    except Exception as error:  # any Python that depends on the values ends a trace
        raise NotAPerceptron from error
    if any(node.op.startswith("call") and not node.users for node in traced.graph.nodes):
        raise NotAPerceptron  # a call whose result is unused, such as x.clamp_(), works in place

    @functools.cache  # results that share layers must share the same objects
    def value(node: Any) -> Any:
        if node.op == "placeholder":
            return Chain()
        if node.op == "get_attr":
            attribute = operator.attrgetter(node.target)(traced)
            return to_array(attribute) if isinstance(attribute, Tensor) else None
        if node.op == "call_module":
            return then(value(node.args[0]), *_module(traced.get_submodule(node.target)))
        if _name(node) in ("expand", "expand_as"):  # a constant, repeated for each observation
            return per_value(value(node.args[0]))
        args, options = fx.node.map_arg((node.args, node.kwargs), value)
        return _call(_name(node), *args, **options)

    def before_softmax(node: Any) -> Any:
        is_module = node.op == "call_module"
        name = type(traced.get_submodule(node.target)).__name__ if is_module else node.name
        return node.args[0] if "softmax" in name.lower() else node

    (returned,) = traced.graph.output_node().args
    results = list(returned if isinstance(returned, tuple | list) else [returned])[:wanted]
    if not all(isinstance(result, fx.Node) for result in results):
        raise NotAPerceptron
    return [value(before_softmax(result)) for result in results]
