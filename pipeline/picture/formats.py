"""Pixel formats as rows of a table, and the planes that they are made of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..arguments import TEXT, check_kind
from ..errors import unknown

Rows: TypeAlias = NDArray[np.uint8]
"""A plane's memory: rows x bytes. Each row is contiguous; the pitch may be padded or negative."""


def ceil_div(size: int, unit: int) -> int:
    return -(-size // unit)


@dataclass(frozen=True)
class Plane:
    """The size and samples of one plane."""

    width: int
    height: int
    channels: int
    sample_bytes: int

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.sample_bytes

    @cached_property
    def row_bytes(self) -> int:
        return self.width * self.pixel_bytes

    def resized(self, width: int, height: int) -> "Plane":
        return replace(self, width=width, height=height)

    def empty(self) -> Rows:
        return np.empty((self.height, self.row_bytes), np.uint8)

    def samples(self, rows: Rows) -> NDArray[Any]:
        """The same memory as height x width x channels."""
        return rows.view(f"u{self.sample_bytes}").reshape(self.height, self.width, self.channels)


@dataclass(frozen=True)
class PixelFormat:
    """How a picture's samples lie in memory. `planes` spells each plane's components in memory
    order. X is padding."""

    name: str
    planes: tuple[str, ...]
    depth: int = 8
    subsampling: tuple[int, int] = (1, 1)
    shift: int = 0  # P010 keeps its 10 bits at the top of 16
    # For palette indices and packed bits, spelled P: the format to unpack them to.
    unpacks_to: str | None = None

    @property
    def can_compute(self) -> bool:
        """False where pixels can be moved, but not scaled, mixed or drawn."""
        return self.depth <= 16 and not self.unpacks_to

    @property
    def sample_bytes(self) -> int:
        return (self.depth + 7) // 8

    @cached_property
    def components(self) -> str:
        return "".join(self.planes)

    @property
    def is_rgb(self) -> bool:
        return "Y" not in self.components

    @property
    def has_chroma(self) -> bool:
        return "U" in self.components

    @property
    def has_colour(self) -> bool:
        return self.has_chroma or self.is_rgb

    @property
    def has_alpha(self) -> bool:
        return "A" in self.components

    @property
    def is_full_range(self) -> bool:
        """The range to assume where no tag gives one."""
        return not self.has_chroma or self.name.startswith("yuvj")

    @property
    def peak(self) -> int:
        return (1 << self.depth) - 1

    def factors(self, component: str) -> tuple[int, int]:
        return self.subsampling if component in "UV" else (1, 1)

    def layout(self, width: int, height: int) -> tuple[Plane, ...]:
        planes = []
        for components in self.planes:
            across, down = self.factors(components[0])
            size = ceil_div(width, across), ceil_div(height, down)
            planes.append(Plane(*size, len(components), self.sample_bytes))
        return tuple(planes)

    def losses_in(self, other: "PixelFormat", counts_colour_space: bool = True) -> list[str]:
        """What a picture in this format loses by becoming the other."""
        pairs = zip(other.subsampling, self.subsampling, strict=True)
        is_coarser = any(new > old for new, old in pairs)
        changes_space = counts_colour_space and self.is_rgb != other.is_rgb
        lost = {
            "the alpha channel is dropped": self.has_alpha and not other.has_alpha,
            f"the depth falls from {self.depth} to {other.depth} bits": other.depth < self.depth,
            "the colour is dropped": self.has_colour and not other.has_colour,
            "the chroma loses resolution": self.has_colour and is_coarser,
            "the colours are converted": self.has_colour and changes_space,
        }
        return [what for what, is_lost in lost.items() if is_lost]

    def regrouped(self, *planes: str) -> "PixelFormat":
        """The same samples in other planes. FFmpeg need have no name for the result."""
        return replace(self, planes=planes)


_SUBSAMPLINGS = {
    "420": (2, 2),
    "422": (2, 1),
    "440": (1, 2),
    "444": (1, 1),
    "411": (4, 1),
    "410": (4, 4),
}


def _table() -> Iterator[PixelFormat]:
    for depth in (8, 9, 10, 12, 14, 16):
        suffix = "" if depth == 8 else f"{depth}le"
        yield PixelFormat(f"gray{suffix}", ("Y",), depth)
        yield PixelFormat(f"gbrp{suffix}", tuple("GBR"), depth)
        if depth != 9:
            yield PixelFormat(f"gbrap{suffix}", tuple("GBRA"), depth)
        rare = {8: ("440", "411", "410"), 10: ("440",), 12: ("440",)}.get(depth, ())
        for code in ("420", "422", "444", *rare):
            factors = _SUBSAMPLINGS[code]
            yield PixelFormat(f"yuv{code}p{suffix}", tuple("YUV"), depth, factors)
            if depth == 8 and code != "410":
                yield PixelFormat(f"yuvj{code}p", tuple("YUV"), depth, factors)
            if code not in rare and depth != 14 and (code, depth) != ("420", 12):
                yield PixelFormat(f"yuva{code}p{suffix}", tuple("YUVA"), depth, factors)
    for name, chroma, code in [
        ("nv12", "UV", "420"),
        ("nv21", "VU", "420"),
        ("nv16", "UV", "422"),
        ("nv24", "UV", "444"),
        ("nv42", "VU", "444"),
    ]:
        yield PixelFormat(name, ("Y", chroma), 8, _SUBSAMPLINGS[code])
    yield PixelFormat("nv20le", ("Y", "UV"), 10, (2, 1))
    for digit, code in (("0", "420"), ("2", "422"), ("4", "444")):
        for depth in (10, 12, 16):
            name = f"p{digit}{depth}le"
            yield PixelFormat(name, ("Y", "UV"), depth, _SUBSAMPLINGS[code], 16 - depth)
    for order in ("rgb", "bgr"):
        yield PixelFormat(f"{order}24", (order.upper(),))
        yield PixelFormat(f"{order}48le", (order.upper(),), 16)
        yield PixelFormat(f"{order}a64le", (order.upper() + "A",), 16)
        for name in (f"{order}a", f"a{order}", f"{order}0", f"0{order}"):
            yield PixelFormat(name, (name.upper().replace("0", "X"),))
        for bits in ("444", "555", "565"):
            yield PixelFormat(f"{order}{bits}le", ("P",), 16, unpacks_to="rgb24")
        yield PixelFormat(f"{order}8", ("P",), unpacks_to="rgb24")
        yield PixelFormat(f"x2{order}10le", ("P",), 32, unpacks_to="gbrp10le")
    yield PixelFormat("ya8", ("YA",))
    yield PixelFormat("ya16le", ("YA",), 16)
    yield PixelFormat("pal8", ("P",), unpacks_to="bgra")
    for name, components in (("gray", "Y"), ("rgb", "RGB"), ("rgba", "RGBA")):
        yield PixelFormat(f"{name}f32le", (components,), 32)


FORMATS = {row.name: row for row in _table()}


def pixel_format(name: str) -> PixelFormat:
    check_kind(TEXT, format=name)
    # FFmpeg lets the byte order be left out.
    if found := FORMATS.get(name) or FORMATS.get(f"{name}le"):
        return found
    raise unknown("pixel format for a device", name, FORMATS)
