"""Names for the plain data that the layers pass around."""

from typing import Any

from basicgym_cli.numerics.arrays import Array

Json = dict[str, Any]
# One (component, lane) array per field of the observation space.
Observation = tuple[Array, ...]
# Named columns of whole episodes, each shaped (component, row) or (row,).
Rows = dict[str, Array]
