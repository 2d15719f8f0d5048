"""Bare torch modules as `python` bases, and the same modules exported to ONNX."""

from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from scipy import special, stats
from torch import nn
from torch.nn import functional

import basicgym_cli as bg
from trained import assert_log_pscores, greedy, is_compiled, rows_of, sample, shaken

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
FILE = {"type": "onnx", "path": "net.onnx"}
CARTPOLE, PENDULUM = "CartPole-v1", "Pendulum-v1"


class Net(nn.Module):
    """Three linear layers, wired by a function."""

    def __init__(self, inputs, outputs, wiring):
        super().__init__()
        self.trunk, self.head = nn.Linear(inputs, 8), nn.Linear(8, outputs)
        self.other, self.log_std = nn.Linear(8, 1), nn.Parameter(torch.zeros(outputs))
        self.wiring = wiring

    def forward(self, x):
        return self.wiring(self, x)


def mlp(*middle):
    return nn.Sequential(nn.Linear(4, 8), *middle, nn.Linear(8, 2))


def export(module, inputs, names=("out",), fixed_batch=None):
    axes = None if fixed_batch else {"obs": {0: "n"}}
    example = torch.zeros(fixed_batch or 2, inputs)
    options = {"input_names": ["obs"], "output_names": list(names), "dynamic_axes": axes}
    torch.onnx.export(module, example, "net.onnx", dynamo=False, **options)


def in_onnxruntime(obs):
    session = onnxruntime.InferenceSession("net.onnx")
    return session.run(None, {"obs": obs})


LOGITS = {
    "relu": (True, lambda: mlp(nn.ReLU(), nn.Dropout(0.5))),
    "norms": (True, lambda: mlp(nn.LayerNorm(8), nn.GELU(), nn.BatchNorm1d(8), nn.SiLU())),
    "leaky": (True, lambda: mlp(nn.LeakyReLU(0.2), nn.ELU(0.7), nn.Softplus(), nn.Sigmoid())),
    "functions": (
        True,
        lambda: Net(4, 2, lambda n, x: n.head(functional.relu(n.trunk(1 - x / 2)).clamp(max=1))),
    ),
    "with a value": (True, lambda: Net(4, 2, lambda n, x: (n.head(h := n.trunk(x)), n.other(h)))),
    "residual": (False, lambda: Net(4, 2, lambda n, x: n.head((h := n.trunk(x)) + h.tanh()))),
    "mish": (False, lambda: mlp(nn.Mish())),
}


@pytest.mark.parametrize(
    ("name", "ending"),
    [(name, None) for name in LOGITS]
    + [(name, end(-1)) for name in ("relu", "mish") for end in (nn.Softmax, nn.LogSoftmax)],
)
def test_logits_equal_torchs_and_onnxruntimes(make, name, ending):
    torch.manual_seed(0)
    compiles, module = LOGITS[name][0], shaken(LOGITS[name][1](), 0.5)
    whole = nn.Sequential(module, ending) if ending else module
    export(whole, 4)
    for base in (whole, FILE):
        rows = rows_of(make, CARTPOLE, sample(base))
        if base is FILE:
            logits = in_onnxruntime(rows["obs"])[0]
            logits = np.log(logits) if isinstance(ending, nn.Softmax) else logits
        else:
            assert module.training  # only a copy went into evaluation mode
            found = module.eval()(torch.tensor(rows["obs"]))
            logits = (found[0] if isinstance(found, tuple) else found).detach().numpy()
        chosen = special.log_softmax(logits, 1)[range(len(logits)), rows["action"]]
        assert_log_pscores(rows, chosen)
        assert is_compiled(CARTPOLE, base) == compiles


NORMALS = {
    "by state": (
        True,
        lambda n, x: (n.head(h := n.trunk(x).tanh()), n.other(h).clamp(-2, 0).exp()),
    ),
    "shared": (True, lambda n, x: (m := n.head(n.trunk(x)), n.log_std.exp().expand_as(m))),
    "sine": (False, lambda n, x: (n.head(h := n.trunk(x).sin()), n.other(h).sigmoid())),
}


@pytest.mark.parametrize("squash", [False, True])
@pytest.mark.parametrize("name", NORMALS)
def test_normals_equal_scipys(make, name, squash):
    torch.manual_seed(0)
    module = shaken(Net(3, 1, NORMALS[name][1]))
    export(module, 3, ["mean", "std"])
    for base in ({"type": "python", "class": module}, FILE):
        rows = rows_of(make, PENDULUM, sample(base, squash=squash))
        (mean, std), action = in_onnxruntime(rows["obs"]), rows["action"].astype(float)
        raw, slope = (np.arctanh(action / 2), 2 - action**2 / 2) if squash else (action, 1)
        assert_log_pscores(rows, stats.norm.logpdf(raw, mean, std) - np.log(slope))
        rows = rows_of(make, PENDULUM, greedy({**base, "squash": squash}))
        mean = in_onnxruntime(rows["obs"])[0]
        expected = 2 * np.tanh(mean) if squash else mean.clip(-2, 2)
        np.testing.assert_allclose(rows["action"], expected, atol=1e-5)
        assert is_compiled(PENDULUM, base) == NORMALS[name][0]


@pytest.mark.parametrize("activation", [torch.tanh, torch.sin])
def test_an_output_named_log_std_is_a_logarithm(make, activation):
    module = Net(3, 1, lambda n, x: (n.head(h := activation(n.trunk(x))), n.other(h) - 9))
    export(module, 3, ["mean", "log_std"])
    rows = rows_of(make, PENDULUM, sample(FILE))
    mean, log_std = in_onnxruntime(rows["obs"])
    assert 0.7 < ((rows["action"] - mean) / np.exp(log_std)).std() < 1.3
    with pytest.raises(bg.UserCodeError, match="Is it a logarithm"):
        make(PENDULUM, behavior=sample(module))


def test_a_module_may_return_a_torch_distribution(make):
    module = Net(3, 1, lambda n, x: torch.distributions.Normal(n.head(n.trunk(x)), 0.3))
    rows = rows_of(make, PENDULUM, sample(module))
    theirs = module(torch.tensor(rows["obs"])).log_prob(torch.tensor(rows["action"]))
    assert_log_pscores(rows, theirs.detach())


def test_a_module_that_takes_arrays_is_plain_python(make):
    module = Net(4, 2, lambda n, x: n.head(n.trunk(torch.from_numpy(x))))
    rows = rows_of(make, CARTPOLE, module)
    np.testing.assert_array_equal(rows["action"], module(rows["obs"]).argmax(1))


def test_a_module_may_keep_results_from_its_training(make):
    module = mlp(nn.Tanh())
    before = rows_of(make, CARTPOLE, sample(module))
    module.saved_log_probs = [module(torch.zeros(1, 4))]
    np.testing.assert_allclose(
        rows_of(make, CARTPOLE, sample(module))["pscore"], before["pscore"], 1e-5
    )
    assert is_compiled(CARTPOLE, module)


def test_a_change_in_place_is_not_lost():
    def wiring(net, x):
        x.clamp_(-50, 50)
        return net.head(net.trunk(x))

    assert not is_compiled(CARTPOLE, Net(4, 2, wiring))


def test_a_discrete_observation_is_one_hot_in_any_number_of_rows(make):
    module = nn.Linear(500, 6)
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    rows = make(taxi, 30, targets={"t": sample(module)}).to_numpy()
    logits = (module.weight.T + module.bias).detach().numpy()[rows["obs"]]
    assert len(logits) > 5000
    np.testing.assert_allclose(rows["probs_t"], special.softmax(logits, 1), 1e-5)


def test_a_module_is_named_in_a_config_as_a_class_or_an_object(make):
    Path("net.py").write_text(
        "import torch\n"
        "net = torch.nn.Linear(4, 2)\n"
        "net.load_state_dict({'weight': torch.eye(4)[2:], 'bias': torch.zeros(2)})\n"
    )
    rows = rows_of(make, CARTPOLE, greedy({"type": "python", "class": "net.py:net"}))
    np.testing.assert_array_equal(rows["action"], rows["obs"][:, 2:].argmax(1))
    sizes = {"in_features": 4, "out_features": 2}
    assert is_compiled(CARTPOLE, {"type": "python", "class": "torch.nn:Linear", "args": sizes})


@pytest.mark.parametrize("activation", [torch.tanh, torch.sin])
def test_a_graph_may_choose_its_action_at_a_fixed_batch_size(make, activation):
    torch.manual_seed(0)
    module = Net(4, 2, lambda n, x: n.head(activation(n.trunk(30 * x))).argmax(1))
    export(module, 4, fixed_batch=3)
    rows = rows_of(make, CARTPOLE, greedy(FILE))
    np.testing.assert_array_equal(rows["action"], module(torch.tensor(rows["obs"])))
    assert is_compiled(CARTPOLE, FILE) == (activation is torch.tanh)
    with pytest.raises(bg.ConfigError, match="not a distribution"):
        make(CARTPOLE, behavior=sample(FILE))


@pytest.mark.parametrize("activation", [nn.Tanh(), nn.Mish()])
def test_a_graph_may_take_one_observation_without_a_batch(make, activation):
    module = mlp(activation)
    torch.onnx.export(module, torch.zeros(4), "net.onnx", dynamo=False)
    rows = rows_of(make, CARTPOLE, sample(FILE))
    logs = module(torch.tensor(rows["obs"])).log_softmax(1).detach().numpy()
    assert_log_pscores(rows, logs[range(len(logs)), rows["action"]])
    assert is_compiled(CARTPOLE, FILE) == isinstance(activation, nn.Tanh)


@pytest.mark.parametrize("second", ["log_prob", "value"])
def test_a_second_output_that_is_no_std_is_not_taken_for_one(make, second):
    export(Net(3, 1, NORMALS["by state"][1]), 3, ["action", second])
    with pytest.raises(bg.ConfigError, match="has no std"):
        make(PENDULUM, behavior=sample(FILE))


def test_weights_in_a_file_of_their_own_count_as_a_source(make):
    export(mlp(nn.ReLU()), 4)
    outside = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    onnx.save(onnx.load("net.onnx"), "net.onnx", **outside)
    assert set(make(CARTPOLE, behavior=greedy(FILE)).manifest["sources"]) == {
        "net.onnx",
        "net.data",
    }


@pytest.mark.parametrize(("inputs", "outputs", "theirs"), [(5, 2, r"\(5,\)"), (4, 3, r"\(3,\)")])
def test_a_misfit_is_refused_with_both_shapes(make, inputs, outputs, theirs):
    module = nn.Linear(inputs, outputs)
    export(module, inputs)
    for base in (module, FILE):
        with pytest.raises(bg.ConfigError, match=rf"{theirs}.*\(4,\).*discrete actions of size 2"):
            make(CARTPOLE, behavior=greedy(base))


def test_a_graph_that_draws_and_a_file_that_is_no_graph_are_refused(make):
    export(Net(4, 2, lambda n, x: n.head(n.trunk(x + torch.randn_like(x)))), 4)
    with pytest.raises(bg.ConfigError, match="draws random numbers"):
        make(CARTPOLE, behavior=greedy(FILE))
    for content in (b"", b"version https://git-lfs.github.com/spec/v1"):
        Path("net.onnx").write_bytes(content)
        with pytest.raises(bg.ConfigError, match="not an ONNX model"):
            make(CARTPOLE, behavior=greedy(FILE))
