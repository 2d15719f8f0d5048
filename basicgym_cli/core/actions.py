"""An action space as policies see it: an index from 0, or one flat float32 vector."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.integer_grid import IntegerGrid
from basicgym_cli.core.spaces import Field, leaves, nest
from basicgym_cli.numerics.arrays import Array

OWN_ACTION_WRAPPER = "A gymnasium.ActionWrapper of yours, under `wrappers`, can offer other actions"


def _inward(bound: Array, towards: float) -> Array:
    """The nearest float32 that is not outside the bound, as float64."""
    with np.errstate(over="ignore"):
        rounded = bound.astype(np.float32)
    outside = (rounded < bound if towards > 0 else rounded > bound) & np.isfinite(rounded)
    return np.where(outside, np.nextafter(rounded, np.float32(towards)), rounded).astype(np.float64)


class Actions:
    """`size` is the number of discrete actions, or the dimension of continuous ones.

    Any space of whole numbers is discrete: an action is a point's number in row-major order, and
    its label is the point.
    """

    def __init__(self, space: Space[Any], labels: Sequence[Any] | None = None) -> None:
        self.space = space
        self.labels = None if labels is None else list(labels)
        self._boxes = [leaf for _, leaf in leaves(space)]
        self.grid = IntegerGrid.of(space)
        self.discrete = self.grid is not None
        self._points: Array | None = None
        if self.grid is None:
            self._set_bounds()
            return
        self.size, self.field = self.grid.size, Field("action", (), "int32")
        self._refuse_above(limits.ACTIONS, "actions")
        if not isinstance(space, spaces.Discrete):
            self._points = self.grid.points()
            self.labels = [_as_lists(action) for action in self.native(np.arange(self.size))]
        elif labels is None and space.start != 0:
            self.labels = self.grid.points().ravel().tolist()

    def _set_bounds(self) -> None:
        space = self.space
        if not all(
            isinstance(box, spaces.Box) and box.low.dtype.kind == "f" for box in self._boxes
        ):
            raise ConfigError(
                f"cannot log actions from {space}: they must be all whole numbers or all floats. "
                f"{OWN_ACTION_WRAPPER}"
            )
        self.low = _inward(np.concatenate([box.low.ravel() for box in self._boxes]), np.inf)
        self.high = _inward(np.concatenate([box.high.ravel() for box in self._boxes]), -np.inf)
        self.size = len(self.low)
        self.field = Field("action", (self.size,), "float32")
        self._refuse_above(limits.DIMENSIONS, "action dimensions")
        if not (self.size and (self.low < self.high).all()):
            raise ConfigError(f"the action space {space} has no width, so actions have no density")
        self.bounded = bool(np.isfinite(self.high - self.low).all())

    def _refuse_above(self, limit: int, what: str) -> None:
        if self.size > limit:
            count = f"{self.size:,}" if self.size < 1e18 else "over 1e18"
            raise ConfigError(
                f"the env has {count} {what}; the limit is {limit:,}. {OWN_ACTION_WRAPPER}"
            )

    def clip(self, action: Array) -> Array:
        """(component, lane) values as float32 within the bounds."""
        clipped = np.minimum(np.maximum(action, self.low[:, None]), self.high[:, None])
        return clipped.astype(np.float32, order="C")

    def nested(self, by_row: Array) -> Any:
        """(row, component) values in the space's own structure, as copies."""
        edges = np.cumsum([math.prod(box.shape) for box in self._boxes])[:-1]
        parts = zip(np.split(by_row, edges, axis=1), self._boxes, strict=True)
        shaped = (p.astype(box.dtype, order="C").reshape(-1, *box.shape) for p, box in parts)
        return nest(self.space, shaped)

    def native(self, action: Array) -> Sequence[Any]:
        """Each lane's action as its env expects it. The env may overwrite these."""
        if self._points is not None:
            by_row = self._points[action]
        elif self.discrete:
            indices: Any = action.tolist()
            return indices if self.labels is None else [self.labels[i] for i in indices]
        else:
            by_row = action.T
        if (shape := self.space.shape) is not None:
            return by_row.astype(self.space.dtype, order="C").reshape(-1, *shape)  # type: ignore[return-value]
        by_lane = self.nested(by_row)
        return [_each_leaf(by_lane, operator.itemgetter(lane)) for lane in range(len(by_row))]


def _each_leaf(nested: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(nested, dict):
        return {key: _each_leaf(part, change) for key, part in nested.items()}
    if isinstance(nested, tuple):
        return tuple(_each_leaf(part, change) for part in nested)
    return change(nested)


def _as_lists(action: Any) -> Any:
    return _each_leaf(action, lambda values: values.tolist())


def logged_action_space(actions: Actions) -> Space[Any]:
    """A dataset numbers any discrete actions from 0."""
    return spaces.Discrete(actions.size) if actions.discrete else actions.space
