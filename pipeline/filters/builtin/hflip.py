"""Mirrored."""

from dataclasses import dataclass

from ...picture.orientation import ORIENTATIONS, Orientation
from ...plan.operation import Reorientation
from ..registry import BuiltIn


@dataclass(frozen=True)
class HFlip(Reorientation):
    """Left and right change places."""

    def orientation(self) -> Orientation:
        return ORIENTATIONS["hflip"]


FILTER = BuiltIn(make=HFlip, summary="Swaps left and right.", example="hflip")
