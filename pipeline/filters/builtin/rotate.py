"""Turns by right angles."""

from dataclasses import dataclass

from ...errors import UsageError
from ...picture.orientation import ORIENTATIONS, UPRIGHT, Orientation
from ...plan.operation import Reorientation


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
