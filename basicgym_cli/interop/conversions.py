"""A dataset in the forms that other libraries take. Each library loads when it is first needed."""

from __future__ import annotations  # so that inspect.signature needs no optional library

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

import gymnasium
import numpy as np

from basicgym_cli.core.errors import UsageError, require
from basicgym_cli.core.types import ConfigLike
from basicgym_cli.dataset.episodes import EpisodeSequence
from basicgym_cli.interop.to_d4rl import d4rl_arrays
from basicgym_cli.numerics.arrays import Array

if TYPE_CHECKING:
    from basicgym_cli.interop.to_torch import Transitions


class Convertible(EpisodeSequence):
    @overload
    def normalized_score(self, returns: float) -> float: ...
    @overload
    def normalized_score(self, returns: Sequence[float] | Array) -> Array: ...
    def normalized_score(self, returns: Any) -> Any:
        """Undiscounted returns on D4RL's scale: 0 at the low reference, 100 at the high one.

        The dataset's config needs `references`. Give one return or an array of them.
        """
        if self.metadata.references is None:
            raise UsageError(
                "this dataset has no reference scores; generate it with `references: true`"
            )
        scores = self.metadata.references.score(np.asarray(returns, float))
        return scores if scores.ndim else float(scores)

    def to_d4rl(self) -> dict[str, Any]:
        """The arrays of D4RL's `qlearning_dataset`, as CORL's scripts take them.

        The keys are `observations`, `actions`, `rewards`, `next_observations`, `terminals` and
        `timeouts`. Actions are clipped as the env got them. Observations keep the env's shape,
        dicts and tuples included. A step that both terminates and times out is only terminal.
        """
        return d4rl_arrays(self)

    def to_torch(self, names: Sequence[str] | None = None) -> Transitions:
        """The transitions, in memory, for a torch `DataLoader`. It gathers whole batches at once.

        A batch is a dict of tensors with the keys of `to_numpy`, or only `names`. A discrete
        `action` is int64. Info columns of text or lists come as Python lists.
        """
        require("torch", "torch")
        from basicgym_cli.interop.to_torch import transitions

        return transitions(self, names)

    def to_d3rlpy(self, transition_picker: Any = None, trajectory_slicer: Any = None) -> Any:
        """A d3rlpy `ReplayBuffer` that holds every transition.

        The picker and the slicer are d3rlpy's, such as `MultiStepTransitionPicker`. To run the
        trained model, use `to_d3rlpy_env` or `bg.value`.
        """
        require("d3rlpy", "d3rlpy")
        from basicgym_cli.interop.d3rlpy_env import changes
        from basicgym_cli.interop.to_d3rlpy import replay_buffer

        if changed := changes(self):
            warnings.warn(
                f"d3rlpy gets {' and '.join(changed)}, unlike the env's own. "
                "To run the trained model, use this dataset's to_d3rlpy_env()",
                stacklevel=2,
            )
        return replay_buffer(self, transition_picker, trajectory_slicer)

    def make_env(self, config: ConfigLike | None = None) -> gymnasium.Env[Any, Any]:
        """The dataset's env, with its wrappers, its time limit and its hidden components.

        Its observations and actions are those of the rows, so discrete actions count from 0.
        `config` is needed if the env uses your code or files.
        """
        from basicgym_cli.workflows.environment import logged_env

        return logged_env(self, config)

    def to_d3rlpy_env(
        self, env: gymnasium.Env[Any, Any] | None = None, *, config: ConfigLike | None = None
    ) -> gymnasium.Env[Any, Any]:
        """The env for a model trained on `to_d3rlpy`, as d3rlpy's `EnvironmentEvaluator` takes it.

        It wraps `env`, or else `make_env(config)`, so that its spaces are those of the buffer.
        """
        from basicgym_cli.interop.d3rlpy_env import D3rlpyEnv

        return D3rlpyEnv(self.make_env(config) if env is None else env, self)
