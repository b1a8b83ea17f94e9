"""Turns and mirrors by FFmpeg's numbers."""

from dataclasses import dataclass

from ...errors import unknown
from ...picture.orientation import ORIENTATIONS, Orientation
from ...plan.operation import Reorientation
from ..registry import BuiltIn

_DIRECTIONS = {
    "cclock_flip": "transpose=0",
    "clock": "rotate=90",
    "cclock": "rotate=270",
    "clock_flip": "transpose=3",
}
_DIRECTIONS |= {str(number): chain for number, chain in enumerate(_DIRECTIONS.values())}


@dataclass(frozen=True)
class Transpose(Reorientation):
    """Swaps the axes: 0 or cclock_flip, 1 or clock, 2 or cclock, 3 or clock_flip."""

    dir: int | str = 0

    def __post_init__(self) -> None:
        if str(self.dir) not in _DIRECTIONS:
            raise unknown("transpose direction", str(self.dir), _DIRECTIONS)

    def orientation(self) -> Orientation:
        return ORIENTATIONS[_DIRECTIONS[str(self.dir)]]


FILTER = BuiltIn(
    make=Transpose, summary="Swaps the axes, with or without a mirror.", example="transpose=clock"
)
