"""An action space as policies see it: an index from 0, or one flat float32 vector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from basicgym_cli.core import limits
from basicgym_cli.core.errors import ConfigError
from basicgym_cli.core.spaces import Field, leaves, nest
from basicgym_cli.numerics.arrays import Array


def _inward(bound: Array, towards: float) -> Array:
    """The nearest float32 that is not outside the bound, as float64."""
    with np.errstate(over="ignore"):
        rounded = bound.astype(np.float32)
    outside = (rounded < bound if towards > 0 else rounded > bound) & np.isfinite(rounded)
    return np.where(outside, np.nextafter(rounded, np.float32(towards)), rounded).astype(np.float64)


class Actions:
    """`size` is the number of discrete actions, or the dimension of continuous ones."""

    def __init__(self, space: Space[Any], labels: Sequence[Any] | None = None) -> None:
        self.space = space
        self.labels = None if labels is None else list(labels)
        self.discrete = isinstance(space, spaces.Discrete)
        if isinstance(space, spaces.Discrete):
            self.size = int(space.n)
            self.field = Field("action", (), "int32")
            self._refuse_above(limits.ACTIONS, "actions")
            if labels is None and space.start != 0:
                self.labels = list(range(int(space.start), int(space.start) + self.size))
            return
        self._boxes = [leaf for _, leaf in leaves(space)]
        for box in self._boxes:
            if not isinstance(box, spaces.Box) or np.dtype(box.dtype).kind != "f":
                raise ConfigError(
                    f"cannot log actions from {box}. "
                    "Allowed: Discrete, a Box of floats, or a Dict of such Boxes"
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
            raise ConfigError(f"the env has {self.size:,} {what}; the limit is {limit:,}")

    def clip(self, action: Array) -> Array:
        """(component, lane) values as float32 within the bounds."""
        clipped = np.minimum(np.maximum(action, self.low[:, None]), self.high[:, None])
        return clipped.astype(np.float32, order="C")

    def nested(self, by_row: Array) -> Any:
        """Continuous (row, component) actions in the space's own structure, as copies."""
        edges = np.cumsum([box.low.size for box in self._boxes])[:-1]
        parts = zip(np.split(by_row, edges, axis=1), self._boxes, strict=True)
        shaped = (p.astype(box.dtype, order="C").reshape(-1, *box.shape) for p, box in parts)
        return nest(self.space, shaped)

    def native(self, action: Array) -> Sequence[Any]:
        """Each lane's action as its env expects it. The env may overwrite these."""
        if self.discrete:
            indices: Any = action.tolist()
            return indices if self.labels is None else [self.labels[i] for i in indices]
        if isinstance(self.space, spaces.Box):
            return action.T.astype(self.space.dtype, order="C").reshape(-1, *self.space.shape)  # type: ignore[return-value]
        by_lane = self.nested(action.T)
        return [_lane_of(by_lane, lane) for lane in range(action.shape[1])]


def _lane_of(nested: Any, lane: int) -> Any:
    if isinstance(nested, dict):
        return {key: _lane_of(part, lane) for key, part in nested.items()}
    if isinstance(nested, tuple):
        return tuple(_lane_of(part, lane) for part in nested)
    return nested[lane]
