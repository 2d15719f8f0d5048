"""d3rlpy's Decision Transformer (Chen et al., 2021), which acts on its latest steps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from basicgym_cli.core.contracts import Carry, Inputs
from basicgym_cli.core.env_spec import EnvSpec
from basicgym_cli.core.run_mode import RunMode
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.noise import Noise
from basicgym_cli.policies.bases import model

# A step costs as much as a Python object per lane would, so true values take fewer episodes.
_MODE = RunMode(batch_limit=256, thread_safe=False, keeps_instances=True)


def _scaled(algo: Any, scaler: Any, *arrays: Array) -> Any:
    import torch

    copies = (np.array(array, np.float32, order="C") for array in arrays)
    tensors = [torch.from_numpy(array).to(algo.impl.device) for array in copies]
    x = tensors[0] if len(tensors) == 1 else tensors
    return scaler.transform(x) if scaler else x


def scaled_observations(algo: Any, parts: Sequence[Array]) -> Any:
    """The network's inputs as any d3rlpy algorithm's own modules take them."""
    return _scaled(algo, algo.observation_scaler, *parts)


class Transformer(model.Model):
    """It sees what d3rlpy's `as_stateful_wrapper` would show it, for many episodes at once.

    The carry is a window of steps, oldest first: their numbers, returns to go, actions and
    observations. Each array is (window, ..., lane), with zeros before the episode's start.
    """

    markov = False

    def __init__(self, name: str, algo: Any, spec: EnvSpec, target_return: float) -> None:
        no_sample = None if spec.actions.discrete else model.ONE_ACTION
        super().__init__(name, spec.actions, self._outputs, _MODE, no_sample=no_sample)
        self._algo, self._spec, self._target_return = algo, spec, target_return
        self._shapes = [
            (1 if spec.actions.discrete else self.n_actions,),
            *model.input_shapes(spec),
        ]
        algo.impl.modules.set_eval()

    def start(self, noise: Noise) -> Carry:
        window, lanes = self._algo.config.context_size, len(noise.episodes)
        steps, to_go = np.zeros((window, lanes), np.int64), np.zeros((window, 1, lanes))
        steps[-1], to_go[-1] = 1, self._target_return
        return steps, to_go, *(np.zeros((window, *s, lanes), np.float32) for s in self._shapes)

    def _outputs(self, inputs: Inputs) -> Sequence[Array]:
        algo = self._algo
        steps, to_go, actions, *seen = (np.moveaxis(part, -1, 0) for part in inputs.carry)
        for window, now in zip(seen, model.network_inputs(self._spec, inputs), strict=True):
            window[:, -1] = now
        with model.running_torch():
            found = algo.impl.modules.transformer(
                scaled_observations(algo, seen),
                _scaled(algo, algo.action_scaler, actions),
                _scaled(algo, algo.reward_scaler, to_go),
                _scaled(algo, None, steps).long(),
                _scaled(algo, None, steps == 0),
            )
            last = (found[1] if self.actions.discrete else found)[:, -1]
            scaler = algo.action_scaler
            return model.by_lane(scaler.reverse_transform(last) if scaler else last)

    def remember(self, carry: Carry, action: Array, reward: Array) -> None:
        steps, to_go, actions, *_ = carry
        actions[-1] = action if self.actions.discrete else self.actions.clip(action)
        for window in carry:
            window[:-1] = window[1:]
        steps[-1] = np.minimum(steps[-1] + 1, self._algo.config.max_timestep)
        to_go[-1] -= reward
        actions[-1] = 0
