"""Metadata that is true only while the picture's colours, or its geometry, stay as they are."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from .orientation import Orientation

NEEDS_DOLBY_VISION = (
    "this is Dolby Vision profile 5, whose colours are wrong without its metadata; that survives "
    "only flips, turns, crop, pad and scale, into 10-bit HEVC in MP4, MOV or MKV"
)
DOLBY_VISION, HDR10_PLUS = "Dolby Vision metadata", "HDR10+ dynamic metadata"
AMBIENT, PROJECTION = "ambient viewing metadata", "360-degree projection metadata"
STEREO, ICC_PROFILE = "stereo 3D layout metadata", "ICC profile"


class Shift(NamedTuple):
    """A crop or a pad: the old picture's corner goes to (x, y) in one of the new size."""

    x: int
    y: int
    width: int
    height: int


class Stretch(NamedTuple):
    """A scale to a new size."""

    width: int
    height: int


Move: TypeAlias = Orientation | Shift | Stretch


class Margins(NamedTuple):
    """A width for each side of a picture."""

    left: int
    right: int
    top: int
    bottom: int


class Projection(NamedTuple):
    """How a 360-degree picture lies on its sphere."""

    is_cube: bool
    pose: tuple[int, ...]  # yaw, pitch and roll, in 65,536ths of a degree
    bounds: Margins  # of a part of the sphere, as shares of 2**32
    padding: int  # of a cube's faces


class Stereo(NamedTuple):
    """How two eyes' views share a picture."""

    is_side_by_side: bool  # or else one above the other
    is_right_eye_first: bool


class Window(NamedTuple):
    """The part of the source's picture that is still shown, in shares of its sides."""

    x: float = 0
    y: float = 0
    width: float = 1
    height: float = 1

    def shifted(self, shift: Shift, width: int, height: int) -> "Window":
        across, down = self.width / width, self.height / height
        return Window(
            self.x - shift.x * across,
            self.y - shift.y * down,
            shift.width * across,
            shift.height * down,
        )


WHOLE_PICTURE = Window()


class Extras(NamedTuple):
    """A picture's metadata that a filter can make untrue."""

    dolby_profile: int | None = None
    has_hdr10_plus: bool = False
    ambient: tuple[int, ...] | None = None  # the room's light and its x and y, as H.274 has them
    projection: Projection | None = None
    stereo: Stereo | None = None
    moves: tuple[Move, ...] = ()  # since the source, for Dolby Vision's active area
    needs_dolby_vision: bool = False  # which stays true when that is dropped
    icc_profile: bytes | None = None
    window: Window = WHOLE_PICTURE  # for bitmap subtitles

    def names(self) -> list[str]:
        present = {
            DOLBY_VISION: self.dolby_profile,
            HDR10_PLUS: self.has_hdr10_plus,
            AMBIENT: self.ambient,
            PROJECTION: self.projection,
            STEREO: self.stereo,
            ICC_PROFILE: self.icc_profile,
        }
        return [name for name, value in present.items() if value]

    def recoloured(self) -> "Extras":
        return self._replace(dolby_profile=None, has_hdr10_plus=False, ambient=None, moves=())

    def warped(self) -> "Extras":
        return self._replace(projection=None, stereo=None)

    def moved(self, move: Move, width: int, height: int) -> "Extras":
        if move == Shift(0, 0, width, height):
            return self
        result = self._replace(moves=(*self.moves, move)) if self.dolby_profile else self
        if isinstance(move, Shift):
            result = result._replace(window=self.window.shifted(move, width, height))
        projection, stereo = self.projection, self.stereo
        if isinstance(move, Stretch):
            return result._replace(projection=None) if projection and projection.padding else result
        if isinstance(move, Shift) or move.transpose:
            return result.warped()
        # A whole sphere is still one in a mirror. Two eyes' views stay a pair only if each keeps
        # its place, and nothing moves sideways.
        is_whole = projection and not (
            projection.is_cube or any(projection.pose) or any(projection.bounds)
        )
        is_a_pair = stereo and stereo.is_side_by_side and not move.hflip
        if stereo and not is_a_pair:
            return result.warped()
        return result._replace(projection=projection if is_whole else None)


def moved_margins(margins: Margins, width: int, height: int, moves: Iterable[Move]) -> Margins:
    """The bars around a picture of this size, after the moves."""
    left, right, top, bottom = margins
    for move in moves:
        if isinstance(move, Orientation):
            if move.transpose:
                left, right, top, bottom, width, height = top, bottom, left, right, height, width
            left, right = (right, left) if move.hflip else (left, right)
            top, bottom = (bottom, top) if move.vflip else (top, bottom)
            continue
        if isinstance(move, Stretch):
            left, right = (round(side * move.width / width) for side in (left, right))
            top, bottom = (round(side * move.height / height) for side in (top, bottom))
        else:
            left, right = max(left + move.x, 0), max(right + move.width - width - move.x, 0)
            top, bottom = max(top + move.y, 0), max(bottom + move.height - height - move.y, 0)
        width, height = move.width, move.height
    is_all_bars = left + right >= width or top + bottom >= height
    return Margins(0, 0, 0, 0) if is_all_bars else Margins(left, right, top, bottom)
