"""Frames as components that can be compared, and how far apart two of them are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from av import VideoFrame

from ..devices import reference
from ..media.av_frames import converted, picture_of, regions_of
from ..picture.arrays import Array, arrays_over, picture_of_arrays, planes_in, region_of
from ..picture.description import Picture
from ..picture.memory import Region
from ..plan.merging import make_plan
from ..plan.operation import DeviceOperation


@dataclass(frozen=True)
class Still:
    """A picture with its pixels."""

    picture: Picture
    regions: Sequence[Region]

    @classmethod
    def of(
        cls, frame: VideoFrame | Array | Sequence[Array], known: Picture | None = None
    ) -> "Still":
        """From an av.VideoFrame, an array, or a sequence of planes."""
        if isinstance(frame, VideoFrame):
            picture = picture_of(frame, known).unpacked()
            unpacked = converted(frame, picture.format.name)
            return cls(picture, regions_of(unpacked, picture))
        planes = planes_in(frame)
        return cls(picture_of_arrays(planes, None), [*map(region_of, planes)])

    def through(self, *operations: DeviceOperation) -> "Still":
        """On the NumPy reference."""
        plan = make_plan(operations, self.picture)
        sources = [*map(Region.rows, self.regions, self.picture.planes)]
        return Still(plan.output, [*map(Region.of, reference.run(plan.recipe, sources))])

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
