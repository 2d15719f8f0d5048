import ctypes
import ctypes.util

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from basicgym_cli.numerics.layers import Activation, Clip, Dense, Function, LayerNorm, Rescale
from basicgym_cli.numerics.network import Branches, Network

FUNCTIONS = {
    Function.RELU: lambda x: np.maximum(x, 0),
    Function.LEAKY_RELU: lambda x: np.where(x < 0, 0.3 * x, x),
    Function.ELU: lambda x: np.where(x < 0, 0.3 * np.expm1(x), x),
    Function.TANH: np.tanh,
    Function.SIGMOID: special.expit,
    Function.SWISH: lambda x: x * special.expit(x),
    Function.GELU: lambda x: x * special.ndtr(x),
    Function.SOFTPLUS: lambda x: -special.log_expit(-x),
    Function.EXP: np.exp,
}


def dense(rng, outputs, inputs):
    weights = rng.standard_normal((outputs, inputs), np.float32) / np.float32(inputs**0.5)
    return Dense(weights, rng.standard_normal(outputs, np.float32))


@pytest.mark.parametrize("function", Function)
def test_activations_match_scipy_and_keep_nan(function):
    x = np.float32([[*np.linspace(-30, 30, 601), 1e-20, -1e-7, 1e-5, np.nan]])
    found = Network([Activation(function, 0.3)], 1)(x)
    np.testing.assert_allclose(found, FUNCTIONS[function](x.astype(float)), 2e-7, 1e-13)


def test_a_dense_layer_is_a_chain_of_fused_multiply_adds():
    fma = ctypes.CDLL(ctypes.util.find_library("m")).fmaf
    fma.argtypes, fma.restype = [ctypes.c_float] * 3, ctypes.c_float
    rng = np.random.default_rng(0)
    layer, x = dense(rng, 7, 20), rng.standard_normal((20, 70), np.float32)
    x[3] = 0
    expected = np.empty((7, 70), np.float32)
    for row, lane in np.ndindex(7, 70):
        total = layer.bias[row]
        for weight, value in zip(layer.weights[row], x[:, lane], strict=True):
            total = fma(weight, value, total)
        expected[row, lane] = total
    assert Network([layer], 20)(x).tobytes() == expected.tobytes()


@given(st.lists(st.integers(2, 80), min_size=3, max_size=3), st.integers(1, 200), st.data())
def test_layers_match_numpy_in_any_grouping_of_lanes(sizes, lanes, data):
    inputs, hidden, outputs = sizes
    rng = np.random.default_rng(sizes)
    first, second = dense(rng, hidden, inputs), dense(rng, outputs, hidden)
    scale, x = rng.random(inputs), rng.standard_normal((inputs, lanes), np.float32)
    layers = [Rescale(scale, 0.5), Clip(-1, 1), first, LayerNorm(0.1), Activation(Function.RELU)]
    network = Network([*layers, second], inputs)
    h = first.weights @ np.clip(x * scale[:, None] + 0.5, -1, 1) + first.bias[:, None]
    h = np.maximum((h - h.mean(0)) / np.sqrt(h.var(0) + 0.1), 0)
    found = network(x)
    np.testing.assert_allclose(found, second.weights @ h + second.bias[:, None], atol=1e-5)
    some = rng.permutation(lanes)[: data.draw(st.integers(1, lanes))]
    assert network(x[:, some]).tobytes() == found[:, some].tobytes()


@pytest.mark.parametrize("fork", ["dense", "activation", "input"])
def test_branches_equal_their_own_networks(fork):
    rng = np.random.default_rng(1)
    trunk, x = [dense(rng, 9, 3), Activation(Function.TANH)], rng.standard_normal((3, 100))
    second = {
        "dense": [*trunk, dense(rng, 2, 9), Activation(Function.EXP)],
        "activation": [*trunk, Activation(Function.EXP)],
        "input": [dense(rng, 4, 3)],
    }
    branches = [[*trunk, dense(rng, 5, 9)], second[fork]]
    for found, layers in zip(Branches(branches, 3)(x), branches, strict=True):
        np.testing.assert_array_equal(found, Network(layers, 3)(x))


def test_layers_that_cannot_run_are_refused():
    with pytest.raises(ValueError, match="takes 3 values and gets 4"):
        Network([Dense(np.ones((2, 3)))], 4)
    with pytest.raises(ValueError, match="NaN"):
        Network([Dense(np.full((2, 3), np.nan))], 3)
