"""Draws of logged rows that resemble a simulated one."""

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from basicgym_cli.numerics.arrays import Array


class Lookalikes:
    """A tree sorts the rows of `x` into leaves, of at least `leaf` rows, in which `y` is alike.

    Whatever a drawn row holds is then a draw from its distribution given x, of any shape.
    """

    def __init__(self, x: Array, y: Array, leaf: int) -> None:
        self._tree = ExtraTreeRegressor(min_samples_leaf=leaf, max_features=None, random_state=0)
        leaves = self._tree.fit(x, y).apply(x)
        self._rows, self._counts = leaves.argsort(kind="stable"), np.bincount(leaves)
        self._firsts = self._counts.cumsum() - self._counts

    def draw(self, x: Array, generator: np.random.Generator) -> Array:
        """For each row of `x`, the number of a fitted row in the same leaf."""
        leaves = self._tree.apply(np.ascontiguousarray(x, np.float32), check_input=False)
        within = (generator.random(len(leaves)) * self._counts[leaves]).astype(np.intp)
        return self._rows[self._firsts[leaves] + within]
