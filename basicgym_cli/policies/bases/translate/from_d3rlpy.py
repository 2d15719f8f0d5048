"""A d3rlpy model's layers, from its config and weights alone: importing d3rlpy takes seconds."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np

from basicgym_cli.core.types import Json
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.layers import (
    Activation,
    Clip,
    Dense,
    Function,
    LayerNorm,
    Rescale,
    batch_norm,
    constant,
    output_size,
    standardize,
)
from basicgym_cli.policies.bases.translate.chains import Chain, NotAPerceptron

Weights = Mapping[str, Array]


class Actor(NamedTuple):
    """The part of an algorithm that acts."""

    module: str
    # "normal" is around tanh(mean), and "squashed" is tanh of a normal.
    output: Literal["q", "logits", "action", "normal", "squashed"]
    log_std: tuple[float, float] = (-20.0, 2.0)  # its range
    searches: bool = False  # its best action is picked, by a critic, from the actor's proposals


_ACTORS = {
    **dict.fromkeys(["dqn", "double_dqn", "nfq", "discrete_cql"], Actor("q_funcs", "q")),
    **dict.fromkeys(["ddpg", "td3", "td3_plus_bc", "rebrac", "prdc"], Actor("policy", "action")),
    **dict.fromkeys(["sac", "cql", "cal_ql"], Actor("policy", "squashed")),
    "discrete_bc": Actor("imitator", "logits"),
    "discrete_sac": Actor("policy", "logits"),
    "discrete_bcq": Actor("q_funcs", "q", searches=True),
    "bc": Actor("imitator", "action"),
    "iql": Actor("policy", "normal", (-5.0, 2.0)),
    "awac": Actor("policy", "normal", (-6.0, 0.0)),
    "crr": Actor("policy", "normal", searches=True),
    "bear": Actor("policy", "squashed", searches=True),
}
_FUNCTIONS = {
    "relu": Function.RELU,
    "gelu": Function.GELU,
    "tanh": Function.TANH,
    "swish": Function.SWISH,
}


def actor_of(config: Json) -> Actor | None:
    """`config` is the algorithm's {type, params}. None means that only d3rlpy knows how it acts."""
    if config["type"] == "bc" and config["params"]["policy_type"] == "stochastic":
        return Actor("imitator", "normal", (-4.0, 15.0))
    return _ACTORS.get(config["type"])


def _statistics(scaler: Json, *names: str) -> list[Array]:
    return [np.array(scaler["params"][name], np.float32).astype(np.float64) for name in names]


def action_range(params: Json) -> tuple[Any, Any]:
    """What the action scaler makes of -1 and 1."""
    scaler = params["action_scaler"]
    if scaler["type"] == "none":
        return -1.0, 1.0
    if scaler["type"] != "min_max":
        raise NotAPerceptron
    low, high = _statistics(scaler, "minimum", "maximum")
    return low, high


def _observation_scaler(scaler: Json) -> Chain:
    match scaler["type"]:
        case "none":
            return []
        case "pixel":
            return [standardize(0, 255)]
        case "standard":
            mean, std = _statistics(scaler, "mean", "std")
            return [standardize(mean, std + scaler["params"]["eps"])]
        case "min_max":
            low, high = _statistics(scaler, "minimum", "maximum")
            return [standardize((high + low) / 2, (high - low) / 2)]
    raise NotAPerceptron


def _dense(weights: Weights, name: str) -> Dense:
    return Dense(weights[f"{name}.weight"], weights[f"{name}.bias"])


def _activation(name: str) -> Chain:
    if name not in (*_FUNCTIONS, "none"):
        raise NotAPerceptron
    return [] if name == "none" else [Activation(_FUNCTIONS[name])]


def _encoder(factory: Json, weights: Weights, prefix: str) -> Chain:
    if factory["type"] not in ("default", "vector"):
        raise NotAPerceptron
    options, chain = factory["params"], Chain()
    names = (f"{prefix}_encoder._layers.{position}" for position in count())
    depth = len(options.get("hidden_units", [256, 256]))
    for number in range(1, depth + 1):
        chain.append(_dense(weights, next(names)))
        is_last = number == depth
        if not (is_last and options.get("exclude_last_activation")):
            last = options.get("last_activation") if is_last else None
            chain += _activation(last or options["activation"])
            next(names)
        if options["use_batch_norm"]:
            name = next(names)
            statistics = weights[f"{name}.running_mean"], weights[f"{name}.running_var"]
            chain += [batch_norm(*statistics, 1e-5), Rescale(*_affine(weights, name))]
        if options.get("use_layer_norm"):
            chain += [LayerNorm(), Rescale(*_affine(weights, next(names)))]
        if options["dropout_rate"] is not None:
            next(names)
    return chain


def _affine(weights: Weights, name: str) -> tuple[Array, Array]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def _q_function(params: Json, weights: Weights, prefix: str, actions: int) -> Chain:
    if params["q_func_factory"]["type"] not in ("mean", "qr"):
        raise NotAPerceptron
    # The mean of an action's quantiles is the output of the mean of their weights.
    matrix, bias = (
        part.reshape(actions, -1, *part.shape[1:]).mean(axis=1, dtype=np.float64)
        for part in _affine(weights, f"{prefix}_fc")
    )
    return [*_encoder(params["encoder_factory"], weights, prefix), Dense(matrix, bias)]


def _deviation(actor: Actor, weights: Weights, features: int) -> Chain:
    low, high = actor.log_std
    log_std: Chain
    if "_logstd" in weights:  # the same in every state
        share = [constant(weights["_logstd"], features), Activation(Function.SIGMOID)]
        log_std = [*share, Rescale(high - low, low)]  # type: ignore[list-item]
    else:
        log_std = [_dense(weights, "_logstd"), Clip(low, high)]
    return [*log_std, Activation(Function.EXP)]


def chains(saved: Json, read_modules: Callable[[], Mapping[str, Weights]]) -> list[Chain]:
    """Each critic's Q values; or the logits; or the mean action and any standard deviation."""
    actor, params = actor_of(saved["config"]), saved["config"]["params"]
    if actor is None or actor.searches or np.shape(saved["observation_shape"]) != (1,):
        raise NotAPerceptron
    weights, scaler = (
        read_modules()[actor.module],
        _observation_scaler(params["observation_scaler"]),
    )
    if actor.output == "q":
        critics = (f"{critic}." for critic in range(params["n_critics"]))
        return [scaler + _q_function(params, weights, c, saved["action_size"]) for c in critics]
    factory = params.get("actor_encoder_factory") or params["encoder_factory"]
    trunk = scaler + _encoder(factory, weights, "")
    if actor.output == "logits":
        return [[*trunk, _dense(weights, "_fc")]]
    low, high = action_range(params)
    to_action: Chain = [Activation(Function.TANH), Rescale((high - low) / 2, (high + low) / 2)]
    if actor.output == "action":
        return [[*trunk, _dense(weights, "_fc"), *to_action]]
    mean = [*trunk, _dense(weights, "_mu")]
    deviation = trunk + _deviation(actor, weights, output_size(trunk, 0))
    if actor.output == "squashed":
        return [mean, deviation]
    return [mean + to_action, [*deviation, Rescale((high - low) / 2)]]
