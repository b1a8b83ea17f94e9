"""The eight ways to lay a rectangle down, and their display matrices."""

from collections.abc import Sequence
from typing import NamedTuple


class Orientation(NamedTuple):
    """A flip or a turn: it swaps the axes, then mirrors left to right, then top to bottom."""

    transpose: bool = False
    hflip: bool = False
    vflip: bool = False

    @property
    def is_mirror(self) -> bool:
        return self.transpose ^ self.hflip ^ self.vflip

    def then(self, other: "Orientation") -> "Orientation":
        hflip, vflip = (self.vflip, self.hflip) if other.transpose else (self.hflip, self.vflip)
        return Orientation(
            self.transpose != other.transpose, hflip != other.hflip, vflip != other.vflip
        )

    def undone(self) -> "Orientation":
        return Orientation(True, self.vflip, self.hflip) if self.transpose else self

    def display_matrix(self) -> list[int]:
        across = -(1 << 16) if self.hflip else 1 << 16
        down = -(1 << 16) if self.vflip else 1 << 16
        a, b, c, d = (0, down, across, 0) if self.transpose else (across, 0, 0, down)
        return [a, b, 0, c, d, 0, 0, 0, 1 << 30]

    @classmethod
    def from_display_matrix(cls, matrix: Sequence[int]) -> "Orientation | None":
        """None where the matrix tilts the picture by something other than right angles."""
        a, b, _, c, d, *_ = matrix
        straight, crossed = abs(a) + abs(d), abs(b) + abs(c)
        if min(straight, crossed) * 50 > max(straight, crossed):  # more than about a degree off
            return None
        return cls(True, c < 0, b < 0) if crossed > straight else cls(False, a < 0, d < 0)


UPRIGHT = Orientation()

# Each orientation under the shortest chain that gives it.
ORIENTATIONS = {
    "null": UPRIGHT,
    "vflip": Orientation(vflip=True),
    "hflip": Orientation(hflip=True),
    "rotate=180": Orientation(hflip=True, vflip=True),
    "transpose=0": Orientation(transpose=True),
    "rotate=90": Orientation(transpose=True, hflip=True),
    "rotate=270": Orientation(transpose=True, vflip=True),
    "transpose=3": Orientation(True, True, True),
}
