"""SCOPE-RL's `logged_dataset` and `input_dict`, arranged so that its defaults give right answers.

- It drops the reward on the first `done` row. So every episode is padded by at least one row, and
  `done` starts there. The padding absorbs: weight 1, reward 0, Q 0.
- It multiplies the columns of a continuous pscore, and normalises its kernel for one dimension
  only. So the first column holds the joint density times the missing factor, and the others 1.
- It casts continuous actions to int, and multiplies pscores until they underflow.
- Its distributional estimators alone discount once too often. Only `discounted` rewards, with gamma
  1, suit those; its marginal estimators need the plain ones.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.errors import UsageError, nearest, require
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.reader import Reader
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.action_moments import centred_cdf
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.evaluation import setting_names
from basicgym_cli.ope.fitted import fitted


class Options(NamedTuple):
    targets: Sequence[str] | None
    bandwidth: float
    discounted: bool


class _KeepsFloats(np.ndarray[Any, Any]):
    """Answers `astype(int)` with its values unchanged."""

    def astype(self, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        plain = np.asarray(self)
        return plain.copy() if dtype is int else plain.astype(dtype, *args, **kwargs)


def _chosen_targets(dataset: Reader, targets: Sequence[str] | None) -> list[str]:
    config = dataset.manifest["config"]
    names = (
        [targets]
        if isinstance(targets, str)
        else list(config["targets"] if targets is None else targets)
    )
    if dataset.fields["pscore"].dtype == "null":
        raise UsageError(
            "the behaviour is deterministic, so there is no pscore for SCOPE-RL to weigh by"
        )
    if config["gamma"] == 0:
        raise UsageError("SCOPE-RL divides by gamma, so it cannot take gamma 0")
    for name in names:
        if name not in config["targets"]:
            raise UsageError(f"there is no target {name!r}. {nearest(name, config['targets'])}")
        coverage, advice = dataset.manifest["coverage"][name], "Leave it out with targets=[...]"
        if not dataset.actions.discrete and config["targets"][name]["type"] != "greedy":
            raise UsageError(
                f"SCOPE-RL cannot value the stochastic continuous target {name!r}; "
                f"basicgym's evaluate can. {advice}"
            )
        if not coverage["covered"]:
            raise UsageError(
                f"the behaviour does not cover the target {name!r}: {coverage['reason']}. {advice}"
            )
    return names


def _wide_enough(pscore: Array, steps: int) -> type:
    """The float type in which a whole episode's product of pscores is still a number."""
    extent = np.abs(np.log(pscore).reshape(-1, steps).cumsum(axis=1)).max()
    for dtype in (np.float64, np.longdouble):
        if extent < 0.8 * -np.log(np.finfo(dtype).tiny):
            return dtype
    raise UsageError(
        "SCOPE-RL's weights would underflow on episodes this long; basicgym's evaluate does not"
    )


def _warn_of_lost_kernel(dataset: Reader, name: str, center: Array, bandwidth: float) -> None:
    if dataset.logs_unclipped_actions:
        return
    low, high = (
        centred_cdf((bound - center) / bandwidth)
        for bound in (dataset.actions.low, dataset.actions.high)
    )
    if (inside := (high - low).prod(axis=1).mean()) < 0.99:
        warnings.warn(
            f"at bandwidth {bandwidth}, {1 - inside:.0%} of SCOPE-RL's "
            f"kernel around target {name!r} lies outside the "
            "action bounds, so its tis and pdis shrink towards 0; "
            "lower the bandwidth or self-normalise",
            stacklevel=5,
        )


def _convert(dataset: Reader, options: Options, steps: int, label: Json) -> tuple[Json, Json]:
    targets, bandwidth, discounted = options
    names, actions = _chosen_targets(dataset, targets), dataset.actions
    if not bandwidth > 0:
        raise UsageError("bandwidth must be above 0")
    episodes = Episodes(dataset)
    count, (pscore,) = len(episodes.lengths), episodes.read(["pscore"])
    position = np.arange(count).repeat(episodes.lengths) * steps + episodes.step

    scale = episodes.discount if discounted else np.ones(len(position))

    def padded(values: Array, padding: Any = 0, dtype: type | None = None) -> Array:
        out = np.empty((count * steps, *values.shape[1:]), dtype or values.dtype)
        out[:] = padding
        out[position] = values
        return out

    fields = dataset.obs_fields
    final = features.vector(
        fields, [part[episodes.last] for part in episodes.read([f"next_{f.name}" for f in fields])]
    )
    state = padded(features.vector(fields, episodes.obs), final.repeat(steps, axis=0))
    if actions.discrete:
        joint = padded(pscore, 1)
        wide = _wide_enough(joint, steps)
        action, pscore = padded(episodes.action, 0, np.int64), joint.astype(wide, copy=False)
    else:
        peak = 1 / math.sqrt(2 * math.pi * bandwidth**2)
        joint = padded(pscore / peak ** (actions.size - 1), peak)
        wide = _wide_enough(joint, steps)
        pscore = np.ones((len(joint), actions.size), wide)
        pscore[:, 0] = joint
        action = padded(episodes.action, 0, np.float64).view(_KeepsFloats)
    logged = {
        "size": count * steps,
        "n_trajectories": count,
        "step_per_trajectory": steps,
        "action_type": "discrete" if actions.discrete else "continuous",
        "n_actions": actions.size if actions.discrete else None,
        "action_dim": None if actions.discrete else actions.size,
        "state_dim": state.shape[1],
        **dict.fromkeys(["action_keys", "action_meaning", "state_keys", "info"]),
        "state": state,
        "action": action,
        "reward": padded(scale * episodes.reward),
        "pscore": pscore,
        "done": padded(np.zeros(len(position)), 1),
        "terminal": (np.arange(count * steps) % steps == steps - 1).astype(np.float64),
        **label,
    }
    inputs = {}
    for name, values in fitted(dataset, names).items():
        truth = dataset.manifest.get("true_values", {}).get(name)
        (policy,) = episodes.read([f"{'probs' if actions.discrete else 'center'}_{name}"])
        if not actions.discrete:
            _warn_of_lost_kernel(dataset, name, policy, bandwidth)
        q = (
            np.column_stack([values.q, values.v])
            if values.all_actions is None
            else values.all_actions
        )
        inputs[name] = {
            "evaluation_policy_action_dist": padded(policy, np.arange(actions.size) == 0, wide)
            if actions.discrete
            else None,
            "evaluation_policy_action": None if actions.discrete else padded(policy, 0, np.float64),
            "state_action_value_prediction": padded(scale[:, None] * q),
            "initial_state_value_prediction": values.v[episodes.first],
            "state_marginal_importance_weight": None,
            "state_action_marginal_importance_weight": None,
            "on_policy_policy_value": truth and np.array([truth["value"]]),
            "gamma": 1.0 if discounted else float(episodes.gamma),
            "evaluation_policy": name,
            **label,
        }
    return logged, inputs


def _padded_length(datasets: Sequence[Reader]) -> int:
    return int(max(dataset.manifest["summary"]["length"]["max"] for dataset in datasets)) + 1


def dataset_inputs(dataset: Reader, options: Options) -> tuple[Json, Json]:
    label = {"behavior_policy": "behavior", "dataset_id": 0}
    return _convert(dataset, options, _padded_length([dataset]), label)


def suite_inputs(datasets: Sequence[Reader], options: Options) -> tuple[Any, Any]:
    """A setting is a behaviour policy to SCOPE-RL, and its seeds are that policy's datasets."""
    utils = require("scope_rl.utils", "scope-rl")
    if len({dataset.actions.discrete for dataset in datasets}) > 1:
        raise UsageError(
            "SCOPE-RL cannot mix discrete and continuous datasets; convert them one by one"
        )

    class InMemory:
        """SCOPE-RL's own containers pickle every dataset into a folder."""

        def __init__(self, ids: type) -> None:
            self.action_type = "discrete" if datasets[0].actions.discrete else "continuous"
            self.path, self.save_relative_path = None, False
            self.dataset_ids: Any = defaultdict(ids)
            self.eval_policy_name_list: Any = defaultdict(list)
            self.held: dict[tuple[str, int], Json] = {}

        def get(self, behavior_policy_name: str, dataset_id: int) -> Json:
            return self.held[behavior_policy_name, dataset_id]

    all_logged = type("LoggedDatasets", (InMemory, utils.MultipleLoggedDataset), {})(int)
    all_inputs = type("InputDicts", (InMemory, utils.MultipleInputDict), {})(list)
    steps = _padded_length(datasets)  # it reads the length of the first dataset only
    for dataset, setting in zip(datasets, setting_names(datasets), strict=True):
        number = all_logged.dataset_ids[setting]
        logged, inputs = _convert(
            dataset, options, steps, {"behavior_policy": setting, "dataset_id": number}
        )
        all_logged.held[setting, number], all_inputs.held[setting, number] = logged, inputs
        all_logged.dataset_ids[setting] += 1
        all_inputs.dataset_ids[setting].append(number)
        all_inputs.eval_policy_name_list[setting].append(list(inputs))
    return all_logged, all_inputs
