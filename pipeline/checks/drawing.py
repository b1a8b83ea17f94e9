"""Frames side by side in a PNG."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from ..filters.builtin.format import Format
from ..filters.builtin.scale import Scale
from ..filters.builtin.tonemap import Tonemap
from ..picture.arrays import Array
from ..picture.description import NO_EXTRAS
from .measure import Still

_GAP = 8
_BACKGROUND = 40


def to_rgb(still: Still, longest_side: int | None = None) -> Array:
    """With a longest side, the picture is also given the shape that a player shows."""
    picture = still.picture
    if picture.extras.needs_dolby_vision:  # its shapes are still worth seeing
        still = Still(replace(picture, extras=NO_EXTRAS), still.regions)
    if not picture.format.can_compute:
        floats = np.atleast_3d(still.arrays()[0])[..., :3].clip(0, 1)
        return np.broadcast_to(floats * 255, (*floats.shape[:2], 3)).astype(np.uint8)
    if longest_side is None:
        return still.through(Tonemap(), Format("rgb24")).arrays()[0]
    width = float(picture.width * picture.aspect)
    factor = longest_side / max(width, picture.height)
    size = max(round(width * factor), 1), max(round(picture.height * factor), 1)
    return still.through(Scale(*size), Tonemap(), Format("rgb24")).arrays()[0]


def arrow(size: int = 32) -> Array:
    y, x = np.indices((size, size))
    distance = np.abs(y - (size - 1) / 2)
    inside = np.where(x < size // 2, distance < size / 10, distance < (size - x) * 0.7)
    return np.where(inside[..., None], np.full(3, 255), _BACKGROUND).astype(np.uint8)


def save_grid(path: str | Path, rows: Sequence[Sequence[Array]]) -> None:
    height = max(cell.shape[0] for row in rows for cell in row) + _GAP
    widths = [max(cell.shape[1] for cell in column) + _GAP for column in zip(*rows, strict=True)]
    sheet = np.full((height * len(rows) + _GAP, sum(widths) + _GAP, 3), _BACKGROUND, np.uint8)
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            top = number * height + (height + _GAP - cell.shape[0]) // 2
            left = sum(widths[:column]) + (widths[column] + _GAP - cell.shape[1]) // 2
            sheet[top : top + cell.shape[0], left : left + cell.shape[1]] = cell
    encoder = av.CodecContext.create("png", "w")
    encoder.height, encoder.width, encoder.pix_fmt = len(sheet), len(sheet[0]), "rgb24"
    packets = encoder.encode(av.VideoFrame.from_ndarray(sheet, "rgb24")) + encoder.encode(None)
    Path(path).write_bytes(b"".join(map(bytes, packets)))
