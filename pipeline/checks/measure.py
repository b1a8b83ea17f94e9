"""Frames as components that can be compared, and how far apart two of them are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from av import VideoFrame

from ..devices.numpy_backend import NumPyBackend
from ..graph.processor import Processor
from ..media.av_frames import converted, picture_of, regions_of
from ..picture.arrays import Array, arrays_over, picture_of_arrays, region_of
from ..picture.description import Picture
from ..picture.memory import Region
from ..plan.operation import Operation


@dataclass(frozen=True)
class Still:
    """A picture with its pixels."""

    picture: Picture
    regions: Sequence[Region]

    @classmethod
    def of(cls, frame: Any, known: Picture | None = None) -> "Still":
        """From an av.VideoFrame, an array, or a sequence of planes."""
        if isinstance(frame, VideoFrame):
            picture = picture_of(frame, known).unpacked()
            unpacked = converted(frame, picture.format.name)
            return cls(picture, regions_of(unpacked, picture))
        planes = frame if isinstance(frame, list | tuple) else [frame]
        return cls(picture_of_arrays(planes, None), [*map(region_of, planes)])

    def through(self, *operations: Operation) -> "Still":
        """On the NumPy reference."""
        prepared = Processor(operations, NumPyBackend()).prepare((self.picture,))
        targets = prepared.array_pool.take()
        prepared.runner.start(self.regions, targets, 0, 0)
        return Still(prepared.plan.output, targets)

    def arrays(self) -> tuple[Array, ...]:
        return arrays_over(self.regions, self.picture)

    def components(self) -> dict[str, Array]:
        """Each component's samples by its letter. Padding is left out."""
        form = self.picture.format
        return {
            name: samples >> form.shift if form.shift else samples
            for names, array in zip(form.planes, self.arrays(), strict=True)
            for name, samples in zip(names, np.moveaxis(np.atleast_3d(array), 2, 0), strict=True)
            if name != "X"
        }


def difference(expected: Array, actual: Array) -> Array:
    return np.abs(expected.astype(np.float32) - actual)


def psnr(expected: Array, actual: Array, peak: int) -> float:
    error = float(np.square(difference(expected, actual)).mean(dtype=np.float64))
    return 10 * math.log10(peak**2 / error) if error else math.inf
