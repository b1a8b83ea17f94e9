"""Finds a small region that is wrong, such as a missing blur, which a frame's PSNR would hide."""

import math
from typing import NamedTuple

import numpy as np

from ..picture.arrays import Array

_STEP = 8  # samples from one block to the next; each is two steps wide and high
_WORST_SHARE, _WORST_COUNT = 0.02, 25  # of the blocks, which don't count as the encoder's usual
# Six encoders on eight clips stayed under 1.6 wherever a block fell below 30 dB.
_MARGIN = 2


class WrongBlock(NamedTuple):
    """Where a block lies in its plane, and its PSNR."""

    x: int
    y: int
    psnr: float


def wrong_block(expected: Array, actual: Array, peak: int, floor: float) -> WrongBlock | None:
    """The worst one under the floor that no encoder explains. An encoder loses a block's own
    detail, and adds about as much error there as elsewhere."""
    if min(expected.shape) < 2 * _STEP:
        return None
    due = expected.astype(np.float32)
    errors = _block_means(np.square(due - actual))
    is_low = errors > peak**2 / 10 ** (floor / 10)
    if not is_low.any():
        return None
    # A sharp edge rings on both of its sides, so it counts as detail on both.
    around = np.pad(due, 1, "edge")
    neighbours = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    detail = _block_means(np.square(np.stack(neighbours) - due).sum(axis=0) / 2)
    worst_count = min(max(round(_WORST_SHARE * errors.size), _WORST_COUNT), errors.size // 2)
    usual = np.sort(errors, axis=None)[-worst_count - 1]
    unexplained = np.where(is_low & (errors > _MARGIN * (usual + detail)), errors, 0)
    if not unexplained.any():
        return None
    row, column = np.unravel_index(unexplained.argmax(), errors.shape)
    psnr = 10 * math.log10(peak**2 / errors[row, column])
    return WrongBlock(_STEP * int(column), _STEP * int(row), psnr)


def _block_means(values: Array) -> Array:
    padded = np.pad(values, [(0, -side % _STEP) for side in values.shape], "symmetric")
    rows, columns = (side // _STEP for side in padded.shape)
    means = padded.reshape(rows, _STEP, -1).mean(axis=1).reshape(rows, columns, _STEP).mean(axis=2)
    blocks: Array = (means[:-1, :-1] + means[1:, :-1] + means[:-1, 1:] + means[1:, 1:]) / 4
    return blocks
