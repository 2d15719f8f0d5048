"""Real logs, from a DataFrame in our columns, as a dataset. It has no env and no true values."""

import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import Space, spaces
from numpy.typing import ArrayLike

from basicgym_cli.core.actions import Actions
from basicgym_cli.core.distribution import Family
from basicgym_cli.core.errors import UsageError
from basicgym_cli.core.params import TARGET_NAMES, is_target_name
from basicgym_cli.core.spaces import NULL, Field
from basicgym_cli.interop.frame_columns import FrameColumns
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.workflows.imported import Logs, repeats_its_states

_MOST_CATEGORIES = 1 << 24  # wider whole numbers are measurements or ids, not states
_FEW_CATEGORIES = 1024


def _action_space(
    n_actions: int | None, low: ArrayLike | None, high: ArrayLike | None, size: int
) -> Actions:
    if (n_actions is None) == (low is None) or (low is None) != (high is None):
        raise UsageError(
            "give n_actions for discrete actions, or action_low and action_high for continuous ones"
        )
    if n_actions is not None:
        if not isinstance(n_actions, int | np.integer) or n_actions < 1:
            raise UsageError(f"n_actions must be a whole number from 1, not {n_actions!r}")
        return Actions(spaces.Discrete(n_actions))
    try:
        bounds = [np.full(size, bound, np.float32) for bound in (low, high)]
        return Actions(spaces.Box(bounds[0], bounds[1]))
    except ValueError:
        raise UsageError(
            f"action_low and action_high must each be one number or {size}, with low below high"
        ) from None


def _observation_space(seen: Array, n_states: int | None) -> Space[Any]:
    """Whole numbers are categories, whatever type they came in. Images stay as they are."""
    shape, low, high = seen.shape[1:], seen.min(axis=0) + 0, seen.max(axis=0) + 0
    is_whole = len(shape) < 2 and (seen % 1 == 0).all() and abs(seen + 0).max() < _MOST_CATEGORIES
    if n_states is not None:
        if shape or not is_whole or low < 0 or high >= n_states:
            raise UsageError(f"with n_states, obs must be a whole number from 0 to {n_states - 1}")
        return spaces.Discrete(n_states)
    # A Discrete is one-hot to most models, which suits no measurement such as a price.
    if is_whole and (shape or high - low < _FEW_CATEGORIES or repeats_its_states(seen)):
        start = np.minimum(low, 0).astype(np.int64)
        counts = high.astype(np.int64) + 1 - start
        if shape:
            return spaces.MultiDiscrete(counts, start=start)
        return spaces.Discrete(int(counts), start=int(start))
    if seen.dtype == np.uint8:
        return spaces.Box(0, 255, shape, np.uint8)
    dtype: Any = np.float32 if seen.dtype == np.float32 else np.float64
    return spaces.Box(-np.inf, np.inf, shape or (1,), dtype)


@dataclass
class _Reading:
    """`arrays` are shaped (row, ...), and `fields` describes them in the order of the columns."""

    columns: FrameColumns
    actions: Actions
    fields: list[Field] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)

    def add(self, name: str, values: Array, dtype: str) -> None:
        self.fields.append(Field(name, values.shape[1:], dtype))
        self.arrays[name] = values.astype(dtype, copy=False)

    def ends(self) -> tuple[Array, Array]:
        """Either flag follows from the other, as an episode's last row has at least one."""
        columns = self.columns
        is_last = np.zeros(len(columns.step), bool)
        is_last[columns.last] = True
        given = {n: columns.flags(n) for n in ("terminated", "truncated") if n in columns.names}
        if not given:
            raise UsageError(
                "the frame has no column 'terminated'. It is true on the last row of an episode "
                "that reached its end, and false where the episode was only cut off"
            )
        for name, flags in given.items():
            columns.refuse(flags & ~is_last, f"the episode goes on, though {name} is true")
        terminated = given["terminated"] if "terminated" in given else is_last & ~given["truncated"]
        return terminated, given.get("truncated", False) | (is_last & ~terminated)

    def observations(self, terminated: Array) -> tuple[Array, Array]:
        """Nothing follows a terminated episode, so its last next observation may be unknown."""
        columns = self.columns
        names = columns.group("obs", by_words=True) or ["obs"]
        obs = columns.array(names)
        if columns.group("next_obs", by_words=True):
            following = columns.array([f"next_{name}" for name in names], may_lack=terminated)
            if following.shape != obs.shape:
                raise UsageError(f"next_obs must have the shape of obs, {obs.shape[1:]}")
            return obs, np.where(np.isnan(following), obs, following)
        if not terminated[columns.last].all():
            raise UsageError(
                f"the frame has no column 'next_{names[0]}', which is needed where an episode "
                "was cut off and not terminated"
            )
        return obs, obs[np.arange(len(obs)) + ~terminated]

    def action(self) -> Array:
        columns, size = self.columns, self.actions.size
        if not self.actions.discrete:
            return self.by_action("action").astype(np.float32)
        action = columns.whole_numbers("action")
        columns.refuse((action < 0) | (action >= size), f"action is not from 0 to {size - 1}")
        return action

    def by_action(self, name: str) -> Array:
        """A number per action, or per action dimension."""
        names = (
            [name] if name in self.columns.names else Field(name, (self.actions.size,), "").columns
        )
        values = self.columns.array(names).reshape(len(self.columns.step), -1)
        if values.shape[1] != self.actions.size or len(self.columns.group(name)) > len(names):
            raise UsageError(f"{name} must have {self.actions.size} numbers in each row")
        return values

    def pscore(self, name: str) -> Array:
        pscore = self.columns.scalars(name).astype(np.float64)
        self.columns.refuse(pscore < 0, f"{name} is negative")
        if self.actions.discrete:
            self.columns.refuse(pscore > 1 + 1e-6, f"{name} is above 1, so it is no probability,")
        return pscore

    def target(self, name: str) -> Family:
        columns, pscore = self.columns, f"pscore_{name}"
        if self.actions.discrete and columns.group(f"probs_{name}"):
            probs = self.by_action(f"probs_{name}").astype(np.float64)
            total = probs.sum(axis=1)
            is_bad = (probs < 0).any(axis=1) | (abs(total - 1) > 0.01)
            columns.refuse(is_bad, f"probs_{name} are not probabilities that sum to 1")
            probs /= np.where(abs(total - 1) > 1e-12, total, 1)[:, None]  # they may be rounded
            taking = probs[np.arange(len(probs)), self.arrays["action"]]
            if pscore in columns.names:
                differs = abs(self.pscore(pscore) - taking) > 0.01
                columns.refuse(differs, f"{pscore} is not the action's entry of probs_{name}")
            self.add(pscore, taking, "float64")
            self.add(f"probs_{name}", probs, "float64")
            return Family("categorical", "some", ("probs",))
        if pscore in columns.names or self.actions.discrete:
            self.add(pscore, self.pscore(pscore), "float64")
            return Family("unknown", "all", ())
        self.add(f"center_{name}", self.by_action(f"center_{name}"), "float32")
        return Family("point", "point", ("center",))

    def behavior(self) -> Family:
        """It is taken to cover every target, as far as the pscores do not show otherwise."""
        if self.columns.is_empty("pscore"):
            self.fields.append(Field("pscore", (), NULL))
        else:
            self.add("pscore", self.pscore("pscore"), "float64")
            self.columns.refuse(
                self.arrays["pscore"] == 0, "pscore is 0, though the action was taken,"
            )
        action, actions = self.arrays["action"], self.actions
        if actions.discrete or (actions.clip(action.T) == action.T).all():
            return Family("unknown", "all", ())
        warnings.warn(
            "some actions lie outside action_low and action_high; the env is taken to clip them",
            stacklevel=4,
        )
        return Family("unknown", "unbounded", ())


def _target_names(columns: FrameColumns, discrete: bool) -> list[str]:
    """Such a column may also be named by its prefix and the target alone, with arrays as cells."""
    prefix = "probs" if discrete else "center"
    names = []
    for column in columns.names:
        if found := re.fullmatch(rf"pscore_(.+)|{prefix}_(.+?)(?:_\d+)?", column):
            names.append(found[1] or found[2])
    for name in names:
        if not is_target_name(name):
            raise UsageError(f"a column names the target {name!r}, but {TARGET_NAMES}")
    return list(dict.fromkeys(names))


def read_frame(
    frame: pd.DataFrame,
    n_actions: int | None,
    bounds: tuple[ArrayLike | None, ArrayLike | None],
    n_states: int | None,
) -> Logs:
    """The arguments are those of `bg.from_pandas`."""
    columns = FrameColumns(frame)
    size = columns.array(columns.group("action") or ["action"])[0].size
    reading = _Reading(columns, _action_space(n_actions, *bounds, size))
    terminated, truncated = reading.ends()
    obs, following = reading.observations(terminated)
    space = _observation_space(np.concatenate([obs, following]), n_states)
    shape, dtype = (len(obs), *(space.shape or ())), np.dtype(space.dtype).name
    reading.add("episode", columns.episode, "int64")
    reading.add("step", columns.step, "int32")
    reading.add("obs", obs.reshape(shape), dtype)
    reading.add("action", reading.action(), reading.actions.field.dtype)
    reading.add("reward", columns.scalars("reward"), "float64")
    reading.add("next_obs", following.reshape(shape), dtype)
    reading.add("terminated", terminated, "bool")
    reading.add("truncated", truncated, "bool")
    families = {"behavior": reading.behavior()}
    families |= {n: reading.target(n) for n in _target_names(columns, reading.actions.discrete)}
    if reading.actions.discrete and columns.group("mask"):
        reading.add("mask", reading.by_action("mask"), "bool")
        is_legal = reading.arrays["mask"][np.arange(len(obs)), reading.arrays["action"]]
        columns.refuse(~is_legal, "the mask forbids the action")
    return Logs(space, reading.actions, reading.fields, reading.arrays, families)
