"""Upside down."""

from dataclasses import dataclass

from ...picture.orientation import ORIENTATIONS, Orientation
from ...plan.operation import Reorientation
from ..registry import BuiltIn


@dataclass(frozen=True)
class VFlip(Reorientation):
    """Top and bottom change places."""

    def orientation(self) -> Orientation:
        return ORIENTATIONS["vflip"]


FILTER = BuiltIn(make=VFlip, summary="Swaps top and bottom.", example="vflip")
