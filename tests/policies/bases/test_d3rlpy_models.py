import os
import pickle
import subprocess
import sys
from pathlib import Path

import d3rlpy
import numpy as np
import pytest
import torch
from d3rlpy import algos, models, preprocessing
from d3rlpy.models.torch import policies
from scipy import special

import basicgym_cli as bg
from support import assert_same_rows, returns
from trained import assert_log_pscores, greedy, is_compiled, rows_of, sample, shaken

FILE = {"type": "d3rlpy", "path": "model.d3"}
DISCRETE, CONTINUOUS = "BasicEnv-discrete-v0", "Pendulum-v1"
SHAPES = {DISCRETE: ((5,), 10), CONTINUOUS: ((3,), 1), "CartPole-v1": ((4,), 2)}
SIMBA = models.SimBaEncoderFactory(8, 8)
TORQUE = preprocessing.MinMaxActionScaler(np.array([-2.0]), np.array([2.0]))


def vector(**options):
    return models.VectorEncoderFactory([16, 9], **options)


def saved(config, env):
    torch.manual_seed(0)
    algo = config.create()
    algo.create_impl(*SHAPES[env])
    for module in vars(algo.impl.modules).values():
        if isinstance(module, torch.nn.Module):
            shaken(module)
    algo.save("model.d3")
    return algo


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_critics": 3, "encoder_factory": vector(activation="swish", dropout_rate=0.5)},
        {"q_func_factory": models.QRQFunctionFactory(n_quantiles=7)},
        {"encoder_factory": vector(activation="gelu", use_batch_norm=True, use_layer_norm=True)},
        {"encoder_factory": vector(exclude_last_activation=True, use_batch_norm=True)},
        {"encoder_factory": vector(activation="none", last_activation="tanh")},
        {"observation_scaler": preprocessing.MinMaxObservationScaler(-np.ones(5), np.arange(5))},
        {"observation_scaler": preprocessing.StandardObservationScaler(np.ones(5), np.ones(5) / 3)},
        {"encoder_factory": SIMBA},
    ],
)
def test_q_values_equal_d3rlpys(make, options):
    algo = saved(algos.DQNConfig(**options), DISCRETE)
    rows = rows_of(make, DISCRETE, {"type": "softmax", "tau": 0.1, "base": FILE})
    obs, count = rows["obs"], len(rows["obs"])
    q = np.array([algo.predict_value(obs, np.full(count, a)) for a in range(10)])
    assert_log_pscores(rows, special.log_softmax(q / 0.1, 0)[rows["action"], range(count)])
    assert is_compiled(DISCRETE, FILE) == (SIMBA not in options.values())


@pytest.mark.parametrize(
    "name",
    "DoubleDQN NFQ DiscreteCQL DiscreteBC DiscreteSAC "  # noqa: SIM905
    "DDPG TD3 TD3PlusBC ReBRAC PRDC BC SAC CQL CalQL IQL AWAC".split(),
)
def test_each_algorithm_acts_as_in_d3rlpy_on_the_compiled_engine(make, name):
    env = DISCRETE if name.startswith(("Discrete", "Double", "NFQ")) else CONTINUOUS
    scaler = preprocessing.MinMaxActionScaler(np.array([-1.5]), np.array([0.5]))
    config = getattr(algos, f"{name}Config")(action_scaler=None if env == DISCRETE else scaler)
    algo, rows = saved(config, env), rows_of(make, env, greedy(FILE))
    np.testing.assert_allclose(rows["action"], algo.predict(rows["obs"]), atol=1e-5)
    assert is_compiled(env, FILE)


@pytest.mark.parametrize("encoder", [vector(activation="tanh"), SIMBA])
@pytest.mark.parametrize("name", ["SAC", "BEAR", "IQL", "AWAC", "CRR", "BC"])
def test_sample_has_d3rlpys_density(make, name, encoder):
    options = {"actor_encoder_factory": encoder}
    if name == "BC":
        options = {"encoder_factory": encoder, "policy_type": "stochastic"}
    algo = saved(getattr(algos, f"{name}Config")(action_scaler=TORQUE, **options), CONTINUOUS)
    rows, modules = rows_of(make, CONTINUOUS, sample(FILE)), algo.impl.modules
    output = (modules.imitator if name == "BC" else modules.policy)(torch.tensor(rows["obs"]))
    build = policies.build_gaussian_distribution
    if name in ("SAC", "BEAR"):
        build = policies.build_squashed_gaussian_distribution
    scaled = build(output).log_prob(torch.tensor(rows["action"]).double() / 2)
    assert_log_pscores(rows, scaled.detach() - np.log(2))


def test_sample_has_d3rlpys_probabilities(make):
    algo = saved(algos.DiscreteSACConfig(), DISCRETE)
    rows = rows_of(make, DISCRETE, sample(FILE))
    theirs = algo.impl.policy(torch.tensor(rows["obs"])).log_prob(torch.tensor(rows["action"]))
    assert_log_pscores(rows, theirs.detach())


def test_a_range_narrower_than_the_envs_covers_only_itself(make):
    saved(algos.SACConfig(), CONTINUOUS)
    targets = {"same": sample(FILE), "wider": "uniform"}
    dataset = make(CONTINUOUS, 4, behavior=sample(FILE), targets=targets, truth={"episodes": 2})
    coverage, rows = dataset.manifest["coverage"], dataset.to_numpy()
    assert (coverage["same"]["covered"], coverage["wider"]["covered"]) == (True, False)
    assert np.abs(rows["action"]).max() <= 1


@pytest.mark.parametrize(
    ("config", "env", "behavior", "message"),
    [
        (algos.DQNConfig(), DISCRETE, sample(FILE), "Q values"),
        (algos.TD3Config(), CONTINUOUS, sample(FILE), "one action"),
        (algos.SACConfig(), CONTINUOUS, sample(FILE, squash=False), "squashes"),
        (algos.SACConfig(), CONTINUOUS, greedy({**FILE, "target_return": 1}), "no Decision"),
        (algos.DecisionTransformerConfig(), CONTINUOUS, greedy(FILE), "needs the return"),
    ],
)
def test_a_model_of_the_wrong_kind_is_refused(make, config, env, behavior, message):
    saved(config, env)
    with pytest.raises(bg.ConfigError, match=message):
        make(env, behavior=behavior)


def test_a_model_of_the_wrong_shape_is_refused_with_both_shapes(make):
    saved(algos.SACConfig(), CONTINUOUS)
    with pytest.raises(bg.ConfigError, match=r"\(3,\).*continuous.*1.*\(4,\).*discrete.*2"):
        make("CartPole-v1", behavior=greedy(FILE))


def test_a_diverged_model_is_refused(make):
    algo = saved(algos.DQNConfig(), DISCRETE)
    next(algo.impl.q_function.parameters()).data[0, 0] = np.nan
    with pytest.raises(bg.ConfigError, match="NaN"):
        make(DISCRETE, behavior=algo)


def test_pickled_code_among_the_weights_never_runs(make, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    saved(algos.DQNConfig(), DISCRETE)
    torch.save({"q_funcs": MakesAFolder()}, "weights.pt")
    parts = pickle.loads(Path("model.d3").read_bytes()) | {"torch": Path("weights.pt").read_bytes()}
    Path("model.d3").write_bytes(pickle.dumps(parts))
    with pytest.raises(bg.ConfigError, match="could run code"):
        make(DISCRETE, behavior=greedy(FILE))
    assert not (tmp_path / "ran").exists()


def test_a_perceptron_needs_neither_torch_nor_d3rlpy():
    saved(algos.DQNConfig(), DISCRETE)
    config = {"env": DISCRETE, "episodes": 5, "behavior": greedy(FILE)}
    check = "assert not {'torch', 'd3rlpy'} & set(sys.modules)"
    code = f"import sys, basicgym_cli as bg; bg.generate({config}, 'out'); {check}"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("encoder", [vector(), SIMBA])
def test_a_live_model_means_greedy_on_it(make, encoder):
    algo = saved(algos.DQNConfig(encoder_factory=encoder), DISCRETE)
    live = make(DISCRETE, behavior=algo)
    assert_same_rows(live.to_numpy(), make(DISCRETE, behavior=greedy(FILE)).to_numpy())
    assert live.manifest["config"]["behavior"]["base"]["path"] == "<object DQN>"
    with pytest.raises(bg.ConfigError, match="after its fit"):
        make(DISCRETE, behavior=greedy(algos.DQNConfig().create()))


ENCODERS = """
import dataclasses, d3rlpy, torch

@dataclasses.dataclass()
class Tiny(d3rlpy.models.EncoderFactory):
    def create(self, shape):
        return torch.nn.Linear(shape[0], 3)

    @staticmethod
    def get_type():
        return "tiny"
"""


@pytest.mark.parametrize("registers", ["", "d3rlpy.models.register_encoder_factory(Tiny)"])
def test_an_unregistered_encoder_gets_its_cause_and_a_step_that_works(make, registers):
    registry = d3rlpy.serializable_config.CONFIG_STORAGE[models.EncoderFactory].config_list
    registry.pop("tiny", None)
    Path("encoders.py").write_text(ENCODERS + registers)
    exec(ENCODERS, scope := {"__name__": "__main__"})
    algo = saved(algos.DQNConfig(encoder_factory=scope["Tiny"]()), DISCRETE)
    with pytest.raises(bg.ConfigError, match=r"encoder_factory 'tiny'.*not registered.*`code:"):
        make(DISCRETE, behavior=greedy(FILE))
    registry["tiny"] = scope["Tiny"]  # as after training in the same script
    rows = rows_of(make, DISCRETE, greedy({**FILE, "code": "encoders.py"}))
    np.testing.assert_array_equal(rows["action"], algo.predict(rows["obs"]))


@pytest.mark.parametrize("env", [CONTINUOUS, "CartPole-v1"])
def test_a_decision_transformer_acts_as_its_stateful_wrapper(make, env):
    options = {
        "context_size": 4,
        "max_timestep": 9,
        "num_layers": 1,
        "reward_scaler": preprocessing.MultiplyRewardScaler(0.5),
    }
    if env == CONTINUOUS:
        config, pick = algos.DecisionTransformerConfig(action_scaler=TORQUE, **options), None
    else:
        config = algos.DiscreteDecisionTransformerConfig(**options)
        pick = lambda logits: logits_seen.append(logits) or int(action)  # noqa: E731
    actor, logits_seen = saved(config, env).as_stateful_wrapper(7.0, pick), []
    base = {**FILE, "target_return": 7}
    behavior = greedy(base) if env == CONTINUOUS else sample(base)
    dataset = make(
        env, 6, max_steps=14, behavior=behavior, targets={"t": behavior}, truth={"episodes": 200}
    )
    rows = dataset.to_numpy()
    for row, (step, obs, action) in enumerate(
        zip(*map(rows.get, ["step", "obs", "action"]), strict=True)
    ):
        if step == 0:
            actor.reset()
        found = actor.predict(obs, rows["reward"][row - 1] if step else 0.0)
        np.testing.assert_allclose(action, found, atol=1e-4)
    if env == CONTINUOUS:
        np.testing.assert_allclose(rows["center_t"], rows["action"], atol=1e-5)
    else:
        np.testing.assert_allclose(rows["probs_t"], special.softmax(logits_seen, 1), atol=1e-5)
    truth = dataset.manifest["true_values"]["t"]
    logged = returns(make(env, 200, max_steps=14, behavior=behavior).to_numpy()).mean()
    assert abs(truth["value"] - logged) < 6 * truth["stderr"]


def test_a_mixture_covers_what_one_member_reaches(make):
    saved(algos.SACConfig(), CONTINUOUS)

    def mixture(*members):
        return {"type": "mixture", "of": dict(zip("ab", members, strict=True))}

    def covered(behavior):
        config = {"behavior": behavior, "targets": targets, "truth": {"episodes": 2}}
        coverage = make(CONTINUOUS, 4, max_steps=5, **config).manifest["coverage"]
        return {name for name in targets if coverage[name]["covered"]}

    narrow = sample(FILE)
    far = {"type": "linear", "weights": [[0, 0, 0]], "bias": [1.5]}
    within = {"same": narrow, "both": mixture(narrow, narrow)}
    within["best"] = {"type": "greedy", "base": FILE}
    targets = within | {"wider": "uniform", "partly": mixture(narrow, "uniform")}
    targets["far"] = {"type": "greedy", "base": far}
    assert covered(narrow) == covered(mixture(narrow, narrow)) == set(within)
    assert covered(mixture(narrow, "uniform")) == set(targets)
