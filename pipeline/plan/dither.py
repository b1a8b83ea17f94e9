"""An ordered dither. Its pattern stays put from frame to frame, which costs an encoder least."""

import numpy as np
from numpy.typing import NDArray

from ..picture.formats import ceil_div

DITHER_BITS = 7


def dither_thresholds(height: int, width: int) -> NDArray[np.int32]:
    """Bayer's 8x8 matrix in 128ths, as rows x columns x 1."""
    matrix = np.zeros((1, 1), np.int32)
    for _ in range(3):
        matrix = np.block([[4 * matrix, 4 * matrix + 2], [4 * matrix + 3, 4 * matrix + 1]])
    tiled = np.tile(2 * matrix + 1, (ceil_div(height, 8), ceil_div(width, 8)))
    return tiled[:height, :width, None]
