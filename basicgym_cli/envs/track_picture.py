"""Drawing the `track` of an env's spec."""

import numpy as np

from basicgym_cli.numerics.arrays import Array

# Road, wall, start and goal, as RGB.
COLOURS = np.array([[235, 235, 235], [60, 60, 70], [90, 160, 220], [80, 180, 100]], np.uint8)
_PIXELS = 12


def picture(track: tuple[str, ...], y: int, x: int) -> Array:
    """The track with the car on it, as an RGB image with y upwards."""
    image = COLOURS[[list(map(int, row)) for row in track]]
    image[y, x] = (220, 50, 50)
    return image[::-1].repeat(_PIXELS, axis=0).repeat(_PIXELS, axis=1)
