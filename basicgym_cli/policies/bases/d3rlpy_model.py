"""A d3rlpy model as a base."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Base, BatchEnv, Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.errors import ConfigError, require, under
from basicgym_cli.core.params import Number, optional_key
from basicgym_cli.core.run_mode import COMPILED
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.network import UnusableLayers
from basicgym_cli.policies.bases import d3rlpy_file, model
from basicgym_cli.policies.bases.d3rlpy_file import Saved
from basicgym_cli.policies.bases.d3rlpy_transformer import Transformer, scaled_observations
from basicgym_cli.policies.bases.model import Model, Shapes
from basicgym_cli.policies.bases.perceptron import perceptron
from basicgym_cli.policies.bases.saved import SavedModelParams
from basicgym_cli.policies.bases.translate import from_d3rlpy
from basicgym_cli.policies.bases.translate.chains import NotAPerceptron
from basicgym_cli.policies.bases.translate.from_d3rlpy import Actor
from basicgym_cli.policies.bases.translate.torch_file import read_tensors
from basicgym_cli.usercode.loader import Loader


class D3rlpyParams(SavedModelParams):
    """A model saved by d3rlpy's `algo.save`: its Q values or logits, or its best action."""

    target_return: Number | None = optional_key("The return that a Decision Transformer aims for.")

    def build(self, env: BatchEnv, loader: Loader) -> Base:
        spec, is_file = env.spec, isinstance(self.path, str)
        with under("path"):
            if is_file:
                saved = d3rlpy_file.from_file(loader.file(self.path))
            else:
                saved = d3rlpy_file.from_object(loader.load(self.path))
            with d3rlpy_file.reading(saved.name):
                has_memory = "context_size" in saved.described["config"]["params"]
        if has_memory != (self.target_return is not None):
            problem = "needs the return to aim for" if has_memory else "takes no target_return"
            kind = "a" if has_memory else "no"
            raise ConfigError(
                f"{saved.name} is {kind} Decision Transformer, so it {problem}", "target_return"
            )
        with under("path"):
            if compiled := _compiled(saved, spec):
                return compiled
        require("d3rlpy", "d3rlpy")
        loader.dependencies.add_package("d3rlpy")
        if self.code:
            d3rlpy_file.register_classes(functools.partial(self.import_code, loader))
        with under("path"):
            algo = d3rlpy_file.to_algorithm(saved) if is_file else self.path
            _refuse_misfit(saved, algo.get_action_type().name == "DISCRETE", spec)
        if self.target_return is None:
            return _InD3rlpy(saved, algo, spec)
        return Transformer(saved.name, algo, spec, self.target_return)


def _refuse_misfit(saved: Saved, discrete: bool, spec: EnvSpec) -> None:
    shapes = saved.described["observation_shape"]
    shapes = [tuple(shape) for shape in ([shapes] if isinstance(shapes[0], int) else shapes)]
    theirs = Shapes(shapes, discrete, saved.described["action_size"])
    model.refuse_misfit(saved.name, theirs, model.input_shapes(spec), spec.actions)


def _no_sample(actor: Actor | None, spec: EnvSpec) -> str | None:
    if actor is None or actor.output == "action":
        return model.ONE_CHOICE if spec.actions.discrete else model.ONE_ACTION
    return model.Q_VALUES if actor.output == "q" else None


def _compiled(saved: Saved, spec: EnvSpec) -> Model | None:
    config = saved.described["config"]
    with d3rlpy_file.reading(saved.name):
        if (actor := from_d3rlpy.actor_of(config)) is None:
            return None
        _refuse_misfit(saved, actor.output in ("q", "logits"), spec)
        try:
            chains = from_d3rlpy.chains(saved.described, lambda: read_tensors(saved.weights))
        except NotAPerceptron:
            return None
    try:
        outputs = perceptron(spec, chains)
    except UnusableLayers as error:
        raise ConfigError(f"{saved.name} cannot run: {error}") from error

    def mean_of_critics(inputs: Inputs) -> Sequence[Array]:
        return [sum(q.astype(np.float64) for q in outputs(inputs)) / len(chains)]  # type: ignore[list-item]

    forward = mean_of_critics if actor.output == "q" and len(chains) > 1 else outputs
    squash = None
    if actor.output == "squashed":
        squash = model.squash_range(spec.actions, *from_d3rlpy.action_range(config["params"]))
    no_sample = _no_sample(actor, spec)
    return Model(saved.name, spec.actions, forward, COMPILED, squash=squash, no_sample=no_sample)


class _InD3rlpy(Model):
    """Any model without memory, run by d3rlpy."""

    def __init__(self, saved: Saved, algo: Any, spec: EnvSpec) -> None:
        self._algo, self._spec = algo, spec
        self._actor = actor = from_d3rlpy.actor_of(saved.described["config"])
        super().__init__(saved.name, spec.actions, self._outputs, no_sample=_no_sample(actor, spec))
        algo.impl.modules.set_eval()  # or dropout and batch norm would act as in training
        if spec.actions.discrete:
            return
        with model.running_torch() as torch, torch.random.fork_rng([]):
            ends = self._unscaled(torch.tensor([[-1.0], [1.0]]).expand(2, spec.actions.size))
            # BCQ, BEAR and CRR pick the best of some sampled actions.
            once, again = (self.center(model.probes(spec)) for _ in range(2))
        self._low, self._high = model.squash_range(spec.actions, *ends.cpu().numpy())
        self.draws_center = not np.array_equal(once, again)
        if actor and actor.output == "squashed":
            self.squash = self._low, self._high

    def _observations(self, inputs: Inputs) -> Any:
        return scaled_observations(self._algo, model.network_inputs(self._spec, inputs))

    def _unscaled(self, action: Any) -> Any:
        scaler = self._algo.action_scaler
        return scaler.reverse_transform(action.to(self._algo.impl.device)) if scaler else action

    def _outputs(self, inputs: Inputs) -> Sequence[Array]:
        impl, actor = self._algo.impl, self._actor
        with model.running_torch():
            x = self._observations(inputs)
            if actor is None or (actor.output == "q" and actor.searches):
                return [model.one_hot(impl.predict_best_action(x).cpu().numpy(), self.n_actions)]
            if actor.output == "q":
                return model.by_lane(impl._q_func_forwarder.compute_expected_q(x))
            found = getattr(impl.modules, actor.module)(x)
            if actor.output == "logits":
                return model.by_lane(found.logits)
            mean, std = model.by_lane(found.mu, found.logstd.exp().expand_as(found.mu))
            if actor.output == "squashed":
                return mean, std
            (center,) = model.by_lane(self._unscaled(found.squashed_mu))
        return center, std * (self._high - self._low)[:, None] / 2

    def center(self, inputs: Inputs) -> Array:
        with model.running_torch():
            best = self._algo.impl.predict_best_action(self._observations(inputs))
            (action,) = model.by_lane(self._unscaled(best))
        return self.actions.clip(self._checked(action))
