"""What is known about a stream before any of its pixels are read."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from numbers import Integral
from typing import Literal, NamedTuple

from ..errors import Error, UsageError
from .extras import Extras
from .formats import FORMATS, PixelFormat, Plane
from .orientation import UPRIGHT, Orientation
from .tags import HLG, PQ

MAX_SIDE = 16384
UNSPECIFIED = 2  # H.273's code for a matrix, transfer or primaries that nobody stated
BT709, BT601 = 1, 6
NO_EXTRAS = Extras()
UNSTATED_RANGE, LIMITED_RANGE, FULL_RANGE = 0, 1, 2  # FFmpeg's codes

# Where a chroma sample lies among the luma samples it covers: 0 on the first, 1 on the last.
SITINGS = {
    "left": (0.0, 0.5),
    "center": (0.5, 0.5),
    "topleft": (0.0, 0.0),
    "top": (0.5, 0.0),
    "bottomleft": (0.0, 1.0),
    "bottom": (0.5, 1.0),
}


class Mastering(NamedTuple):
    """The HDR10 mastering display: (x, y) of red, green, blue and white, and cd/m2."""

    points: tuple[tuple[Fraction, Fraction], ...]
    darkest: Fraction
    brightest: Fraction


@dataclass(frozen=True, kw_only=True)
class Picture:
    """The size, format, colours and fields of a stream's frames."""

    width: int
    height: int
    format: PixelFormat
    full_range: bool = False
    matrix: int = UNSPECIFIED
    aspect: Fraction = Fraction(1)  # of one pixel
    siting: tuple[float, float] = SITINGS["left"]
    first_field: Literal["top", "bottom"] | None = None
    range_tag: int = UNSTATED_RANGE
    siting_is_stated: bool = False
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED
    mastering: Mastering | None = None
    light_levels: tuple[int, int] | None = None
    extras: Extras = NO_EXTRAS
    wants_dither: bool = False  # its gradients are computed, and have no noise to hide steps
    matrix_is_assumed: bool = False  # the source had none, and this is what players took it for
    matrix_before_rgb: int | None = None
    # As it was before FFmpeg changed its format unasked, to suit one of its filters.
    slipped_from: "Picture | None" = None
    turn: Orientation = UPRIGHT  # makes an image lie as the first of its sequence is stored
    before_python: "Picture | None" = (
        None  # as it was before it was converted for a Python function
    )

    def __post_init__(self) -> None:
        check_size(self.width, self.height)

    @cached_property
    def planes(self) -> tuple[Plane, ...]:
        return self.format.layout(self.width, self.height)

    @property
    def siting_name(self) -> str | None:
        """None where nothing need be said, or H.273 has no name for the place."""
        is_assumed = self.siting == SITINGS["left"] and not self.siting_is_stated
        if is_assumed or self.format.subsampling == (1, 1):
            return None
        return next((name for name, place in SITINGS.items() if place == self.siting), None)

    @property
    def matrix_in_use(self) -> int:
        """With no tag, players take HD for BT.709 and anything smaller for BT.601."""
        if self.matrix != UNSPECIFIED:
            return self.matrix
        return BT709 if self.width >= 1280 or self.height > 576 else BT601

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    def recoloured(self) -> "Picture":
        return replace(self, extras=self.extras.recoloured())

    def read_like(self, earlier: "Picture") -> "Picture":
        """Tagged, if its new size would make players read it in another way."""
        is_untagged = self.matrix == earlier.matrix == UNSPECIFIED and self.format.has_chroma
        if is_untagged and self.matrix_in_use != earlier.matrix_in_use:
            return replace(self, matrix=earlier.matrix_in_use, matrix_is_assumed=True)
        return self

    def __hash__(self) -> int:
        # Plans are looked up by picture for each frame, and a Fraction's hash is slow.
        return hash((self.width, self.height, self.format.name))

    def unpacked(self) -> "Picture":
        name = self.format.unpacks_to
        return replace(self, format=FORMATS[name]) if name else self

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {self.format.name}"


class Clock(NamedTuple):
    """A stream's frame rate and time base. A filter's `t` counts from `origin`, the file's
    start."""

    rate: Fraction
    time_base: Fraction
    origin: Fraction = Fraction(0)


class Stream(NamedTuple):
    """A description of a video stream. Each node says what it makes of one, and encoders and muxers
    read the last."""

    picture: Picture
    clock: Clock


def check_size(width: object, height: object) -> None:
    if not (isinstance(width, Integral) and isinstance(height, Integral)):
        raise UsageError(f"a picture's sides are whole numbers, not {width!r} and {height!r}")
    if not (0 < int(width) <= MAX_SIDE and 0 < int(height) <= MAX_SIDE):
        raise Error(f"a {width}x{height} picture is outside the limits: 1 to {MAX_SIDE} a side")
