"""Turns by right angles."""

import math
import re
from dataclasses import dataclass

from ...errors import UsageError
from ...picture.orientation import ORIENTATIONS, UPRIGHT, Orientation
from ...plan.operation import Reorientation
from ..filter_options import FilterOptions
from ..registry import BuiltIn

_ANGLE_NAMES = ("angle", "a")


@dataclass(frozen=True)
class Rotate(Reorientation):
    """Turns clockwise by a multiple of 90 degrees."""

    degrees: int | str

    def __post_init__(self) -> None:
        self.orientation()

    def orientation(self) -> Orientation:
        turns = {str(degrees): degrees % 360 for degrees in range(-360, 361, 90)}
        if str(self.degrees) not in turns:
            raise UsageError(f"rotate takes 90, 180 or 270 degrees, not {self.degrees!r}")
        return ORIENTATIONS.get(f"rotate={turns[str(self.degrees)]}", UPRIGHT)


def _in_radians(options: FilterOptions) -> FilterOptions:
    """FFmpeg's angles are radians, and whoever writes 45 or 90 doesn't mean those."""
    angle = options.get(0, *_ANGLE_NAMES) or ""
    if not re.fullmatch(r"[-+]?\d+(\.\d*)?", angle) or abs(float(angle)) < 2 * math.pi:
        return options
    if float(angle) % 90:
        raise UsageError(
            f"rotate takes 90, 180 or 270 degrees, not {angle!r}; "
            f"for any other angle, write rotate={angle}*PI/180"
        )
    return options.with_value(f"{angle}*PI/180", 0, *_ANGLE_NAMES)


FILTER = BuiltIn(
    make=Rotate,
    summary="Turns clockwise by 90, 180 or 270 degrees.",
    example="rotate=90",
    for_ffmpeg=_in_radians,
)
