"""What the translations share. A chain is the layers that lead from the input to some value."""

import operator
from typing import Any

import numpy as np

from basicgym_cli.numerics.layers import Activation, Function, Layer, Rescale
from basicgym_cli.numerics.network import Network


class NotAPerceptron(Exception):
    """The model has a part that is none of our layers, so it runs in its own library."""


Chain = list[Layer]


def per_value(constant: Any) -> Any:
    """A constant that applies alike to every observation of a batch, as a flat array."""
    if (
        isinstance(constant, list | None)
        or np.size(constant) != np.shape(np.atleast_1d(constant))[-1]
    ):
        raise NotAPerceptron
    return np.asarray(constant, np.float64).ravel()


def then(value: Any, *layers: Layer) -> Any:
    """A longer chain; or, for a constant, what the layers make of it."""
    if isinstance(value, list):
        return [*value, *layers]
    constant = per_value(value)
    return Network(layers, len(constant))(constant[:, None]).ravel()


def arithmetic(operation: str, left: Any, right: Any) -> Any:
    """add, sub, mul or truediv, where each side is a chain or a constant."""
    if isinstance(left, list) and isinstance(right, list):
        return _swish(operation, *sorted([left, right], key=len))
    if not isinstance(left, list) and not isinstance(right, list):
        return getattr(operator, operation)(per_value(left), per_value(right))
    chain_first = isinstance(left, list)
    chain, constant = (left, per_value(right)) if chain_first else (right, per_value(left))
    match operation:
        case "add":
            return [*chain, Rescale(shift=constant)]
        case "sub":
            return [*chain, Rescale(1.0, -constant) if chain_first else Rescale(-1.0, constant)]
        case "mul":
            return [*chain, Rescale(constant)]
        case "truediv" if chain_first:
            return [*chain, Rescale(1 / constant)]
    raise NotAPerceptron


def _swish(operation: str, shorter: Chain, longer: Chain) -> Chain:
    """x * sigmoid(x) is the one product of two chains that is a layer."""
    extends = len(longer) == len(shorter) + 1 and longer[:-1] == shorter
    if extends and operation == "mul" and getattr(longer[-1], "function", None) is Function.SIGMOID:
        return [*shorter, Activation(Function.SWISH)]
    raise NotAPerceptron
