"""SCOPE-RL's `logged_dataset` and `input_dict`, arranged so that its defaults give right answers.

- It drops the reward on the first `done` row. So every episode is padded by at least one row, and
  `done` starts there. The padding absorbs: weight 1, reward 0, Q 0.
- It multiplies the columns of a continuous pscore, and normalises its kernel for one dimension
  only. So the first column holds the joint density times the missing factor, and the others 1.
- Its distributional estimators discount once too often, and its `drl` never. So the discount is
  folded into the rewards and the values, and its gamma is 1.
- Its state-marginal estimators leave out the ratio of the action, so their weight includes it.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from basicgym_cli.core import features
from basicgym_cli.core.errors import UsageError, refuse_unknown, require
from basicgym_cli.core.spaces import NULL, Field
from basicgym_cli.core.types import Json
from basicgym_cli.dataset.reader import Reader, refuse_empty
from basicgym_cli.interop.scope_rl_arrays import KeepsFloats, probability_type, true_returns
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.ope.episodes import Episodes
from basicgym_cli.ope.evaluation import setting_names
from basicgym_cli.ope.fitted import Fitted, fitted
from basicgym_cli.policies.distributions.normal import centred_cdf

_MOST_ONE_HOT = 1024


class Options(NamedTuple):
    """As `Dataset.to_scope_rl` takes them."""

    targets: Sequence[str] | None
    bandwidth: float
    discounted: bool


def _chosen_targets(dataset: Reader, targets: Sequence[str] | None) -> list[str]:
    metadata, advice = dataset.metadata, "Leave it out with targets=[...]"
    names = [targets] if isinstance(targets, str) else targets
    if dataset.fields["pscore"].dtype == NULL:
        cause = "unknown" if metadata.is_imported else "deterministic"
        raise UsageError(
            f"the behaviour is {cause}, so there is no pscore for SCOPE-RL to weigh by"
        )
    names = list(metadata.targets if names is None else names)
    refuse_unknown("target", names, metadata.targets)
    for name in names:
        family, coverage = metadata.families[name], metadata.coverage[name]
        if not dataset.actions.discrete and family.has_pscore:
            raise UsageError(
                f"SCOPE-RL cannot value the stochastic continuous target {name!r}; "
                f"basicgym's evaluate can. {advice}"
            )
        if not family.parameters:
            raise UsageError(f"SCOPE-RL needs the columns probs_{name}_0 and on. {advice}")
        if not coverage.covered:
            raise UsageError(
                f"the behaviour does not cover the target {name!r}: {coverage.reason}. {advice}"
            )
        if not family.markov:
            warnings.warn(
                f"the target {name!r} has memory, so a state does not decide what it does: "
                "SCOPE-RL's direct method is biased for it. Use its weighted estimators",
                stacklevel=5,
            )
    return names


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
            stacklevel=6,
        )


def _states(fields: Sequence[Field], arrays: Sequence[Array]) -> Array:
    """Vectors. A Discrete with many values becomes its binary digits, as one-hot rows are huge."""
    parts = []
    for field, array in zip(fields, arrays, strict=True):
        if field.categories and len(field.categories) > _MOST_ONE_HOT:
            digits = np.arange((len(field.categories) - 1).bit_length())
            parts.append((array[:, None].astype(np.int64) - field.categories.start) >> digits & 1)
        else:
            parts.append(features.vector([field], [array]))
    return np.hstack(parts, dtype=np.float32)


class _Conversion:
    """One dataset, with each episode padded to `steps` rows."""

    def __init__(self, dataset: Reader, options: Options, steps: int) -> None:
        self.dataset, self.options, self.steps = dataset, options, steps
        self.episodes = episodes = Episodes(dataset)
        self.count, self.actions = len(episodes.lengths), dataset.actions
        self.position = np.arange(self.count).repeat(episodes.lengths) * steps + episodes.step
        self.scale = episodes.discount if options.discounted else np.ones(len(self.position))
        self.reward = self.padded(self.scale * episodes.reward)
        peak = 1 if self.actions.discrete else 1 / math.sqrt(2 * math.pi * options.bandwidth**2)
        self.joint = self.padded(episodes.pscore / peak ** (self.actions.size - 1), peak)
        self.probabilities = probability_type(self.joint, steps)

    def padded(self, values: Array, padding: Any = 0, dtype: type | None = None) -> Array:
        out = np.empty((self.count * self.steps, *values.shape[1:]), dtype or values.dtype)
        out[:] = padding
        out[self.position] = values
        return out

    def logged(self) -> Json:
        episodes, actions, steps, size = self.episodes, self.actions, self.steps, len(self.joint)
        fields = self.dataset.obs_fields
        following = episodes.read([f"next_{field.name}" for field in fields])
        final = _states(fields, [part[episodes.last] for part in following])
        state = self.padded(_states(fields, episodes.obs), final.repeat(steps, axis=0))
        if actions.discrete:
            action, pscore = self.padded(episodes.action, 0, np.int64), self.joint
        else:
            action = self.padded(episodes.action, 0, np.float64).view(KeepsFloats)
            pscore = np.column_stack([self.joint, np.ones((size, actions.size - 1))])
        return {
            "size": size,
            "n_trajectories": self.count,
            "step_per_trajectory": steps,
            "action_type": "discrete" if actions.discrete else "continuous",
            "n_actions": actions.size if actions.discrete else None,
            "action_dim": None if actions.discrete else actions.size,
            "state_dim": state.shape[1],
            **dict.fromkeys(["action_keys", "action_meaning", "state_keys", "info"]),
            "state": state,
            "action": action,
            "reward": self.reward,
            "pscore": pscore.view(self.probabilities),
            "done": self.padded(np.zeros(len(self.position)), 1),
            "terminal": (np.arange(size) % steps == steps - 1).astype(np.float64),
        }

    def _marginal_weights(self, name: str, values: Fitted) -> list[Array | None]:
        """By state, and by state and action. None where `evaluate` has none either."""
        try:
            ratios = [values.ratio, values.ratio]
        except UsageError:
            return [None, None]
        if self.actions.discrete:
            (taking,) = self.episodes.read([f"pscore_{name}"])
            ratios[0] = values.state_ratio * taking / self.episodes.pscore
        # An episode that has ended keeps its last weight, so that each step's mean stays 1.
        return [self.padded(own, own[self.episodes.last].repeat(self.steps)) for own in ratios]

    def inputs(self, name: str, values: Fitted) -> Json:
        episodes, actions, options = self.episodes, self.actions, self.options
        probs, center = None, None
        by_state, by_state_and_action = self._marginal_weights(name, values)
        if actions.discrete:
            (probs,) = episodes.read([f"probs_{name}"])
            probs = self.padded(probs, np.arange(actions.size) == 0).view(self.probabilities)
        else:
            (center,) = episodes.read([f"center_{name}"])
            _warn_of_lost_kernel(self.dataset, name, center, options.bandwidth)
            center = self.padded(center, 0, np.float64)
        q = values.all_actions
        q = np.column_stack([values.q, values.v]) if q is None else q
        truth = self.dataset.metadata.true_values.get(name)
        returns = self.reward.reshape(-1, self.steps).sum(axis=1)
        return {
            "evaluation_policy_action_dist": probs,
            "evaluation_policy_action": center,
            "state_action_value_prediction": self.padded(self.scale[:, None] * q),
            "initial_state_value_prediction": values.v[episodes.first],
            "state_marginal_importance_weight": by_state,
            "state_action_marginal_importance_weight": by_state_and_action,
            "on_policy_policy_value": true_returns(truth, returns) if truth else None,
            "gamma": 1.0 if options.discounted else self.dataset.metadata.gamma,
            "evaluation_policy": name,
        }


def _convert(dataset: Reader, options: Options, steps: int, label: Json) -> tuple[Json, Json]:
    refuse_empty(dataset)
    names = _chosen_targets(dataset, options.targets)
    if not options.bandwidth > 0:
        raise UsageError("bandwidth must be above 0")
    if dataset.metadata.gamma == 0 and not options.discounted:
        raise UsageError("SCOPE-RL divides by gamma, so gamma 0 needs discounted=True")
    conversion, models = _Conversion(dataset, options, steps), fitted(dataset, names)
    inputs = {name: conversion.inputs(name, values) | label for name, values in models.items()}
    return conversion.logged() | label, inputs


def _padded_length(datasets: Sequence[Reader]) -> int:
    return int(max(dataset.metadata.summary.length.max for dataset in datasets)) + 1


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
