"""Observations as inputs for models. Arrays here are (row, ...), one per field."""

from collections.abc import Sequence

import numpy as np

from basicgym_cli.core.spaces import Field
from basicgym_cli.core.types import Observation
from basicgym_cli.numerics.arrays import Array


def by_row(fields: Sequence[Field], obs: Observation) -> list[Array]:
    """Engine arrays, (component, lane), as views shaped (lane, *field.shape)."""
    return [part.T.reshape(-1, *field.shape) for field, part in zip(fields, obs, strict=True)]


def vector_size(fields: Sequence[Field]) -> int:
    return sum(len(field.categories) if field.categories else field.size for field in fields)


def vector(fields: Sequence[Field], arrays: Sequence[Array], dtype: type = np.float32) -> Array:
    """All fields side by side, flattened, with each Discrete one-hot."""
    parts = [
        array.reshape(-1, 1) == np.array(field.categories)
        if field.categories
        else array.reshape(-1, field.size)
        for field, array in zip(fields, arrays, strict=True)
    ]
    return parts[0].astype(dtype, copy=False) if len(parts) == 1 else np.hstack(parts, dtype=dtype)


def is_image(field: Field) -> bool:
    return len(field.shape) == 3 or (len(field.shape) == 2 and field.dtype == "uint8")


def channels_first(images: Array) -> Array:
    if images.ndim == 3:
        return images[:, None]
    return np.moveaxis(images, 3, 1) if images.shape[3] <= 4 else images


def network_inputs(fields: Sequence[Field], arrays: Sequence[Array]) -> list[Array]:
    """What d3rlpy takes: each image channel-first, then one vector of all other fields."""
    pairs = list(zip(fields, arrays, strict=True))
    inputs = [
        channels_first(array if field.dtype == "uint8" else array.astype(np.float32))
        for field, array in pairs
        if is_image(field)
    ]
    others = [pair for pair in pairs if not is_image(pair[0])]
    if others:
        inputs.append(vector([field for field, _ in others], [array for _, array in others]))
    return inputs
