"""What the driver needs from a node."""

from collections.abc import Iterable
from typing import Protocol, TypeAlias

from .frame import Frame

Emitted: TypeAlias = tuple[int, Frame | None]
"""An output's number, and its next frame. None ends it."""


class Node(Protocol):
    """A run at work on frames."""

    def take(self, pad: int, frame: Frame | None) -> Iterable[Emitted]:
        """Takes an input's next frame, and gives none, one or several. None ends that input, and
        when all have ended the node gives all that it still holds."""
