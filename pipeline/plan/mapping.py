"""Where each pixel of a plane comes from after any run of flips, turns, crops and pads."""

from collections.abc import Callable
from typing import NamedTuple

from ..picture.orientation import Orientation


class Rect(NamedTuple):
    """A rectangle of pixels."""

    left: int
    top: int
    right: int  # exclusive, as is the bottom
    bottom: int


class Mapping(NamedTuple):
    """Pixel (x, y) inside `content` shows source pixel origin + step * (x, y), with the two
    coordinates swapped if transposed. Any other pixel shows the first border that holds it."""

    width: int
    height: int
    content: Rect
    borders: tuple[Rect, ...] = ()
    origin: tuple[int, int] = (0, 0)
    step: tuple[int, int] = (1, 1)
    transposed: bool = False

    @classmethod
    def whole(cls, width: int, height: int) -> "Mapping":
        return cls(width, height, Rect(0, 0, width, height))

    def oriented(self, orientation: Orientation) -> "Mapping":
        result = self._transposed() if orientation.transpose else self
        if orientation.hflip:
            result = result._mirrored()
        return result._transposed()._mirrored()._transposed() if orientation.vflip else result

    def cropped(self, x: int, y: int, width: int, height: int) -> "Mapping":
        def moved(rect: Rect) -> Rect:
            left, right = (min(max(edge - x, 0), width) for edge in (rect.left, rect.right))
            top, bottom = (min(max(edge - y, 0), height) for edge in (rect.top, rect.bottom))
            return Rect(left, top, right, bottom)

        origin = (self.origin[0] + self.step[0] * x, self.origin[1] + self.step[1] * y)
        return self._with_rects(moved)._replace(width=width, height=height, origin=origin)

    def padded(self, x: int, y: int, width: int, height: int) -> "Mapping":
        grown = self.cropped(-x, -y, width, height)
        return grown._replace(borders=(*grown.borders, Rect(0, 0, width, height)))

    def _transposed(self) -> "Mapping":
        return self._with_rects(lambda r: Rect(r.top, r.left, r.bottom, r.right))._replace(
            width=self.height,
            height=self.width,
            origin=self.origin[::-1],
            step=self.step[::-1],
            transposed=not self.transposed,
        )

    def _mirrored(self) -> "Mapping":
        width = self.width
        return self._with_rects(
            lambda r: Rect(width - r.right, r.top, width - r.left, r.bottom)
        )._replace(
            origin=(self.origin[0] + self.step[0] * (width - 1), self.origin[1]),
            step=(-self.step[0], self.step[1]),
        )

    def _with_rects(self, change: Callable[[Rect], Rect]) -> "Mapping":
        return self._replace(content=change(self.content), borders=tuple(map(change, self.borders)))
