"""What every link of a chain has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..picture.orientation import UPRIGHT, Orientation
from .planner import Canvas


class Operation(ABC):
    """One link of a chain."""

    @abstractmethod
    def apply(self, canvas: Canvas) -> None: ...

    @property
    def input_count(self) -> int:
        return 1


class Reorientation(Operation):
    """A flip or a turn."""

    @abstractmethod
    def orientation(self) -> Orientation: ...

    def apply(self, canvas: Canvas) -> None:
        canvas.orient(self.orientation())


@dataclass(frozen=True)
class Orient(Reorientation):
    value: Orientation = UPRIGHT

    def orientation(self) -> Orientation:
        return self.value
