"""Crop, pad and scale, with the arguments and the rounding of FFmpeg's filters."""

import math
import re
from dataclasses import dataclass, replace
from fractions import Fraction

from ..errors import UsageError, unknown
from .expressions import evaluate
from .operations import Operation
from .picture import Picture, check_size
from .planner import Canvas

_NAMED_SIZES = {
    "qvga": "320x240", "vga": "640x480", "svga": "800x600", "xga": "1024x768", "cif": "352x288",
    "pal": "720x576", "ntsc": "720x480", "hd480": "852x480", "hd720": "1280x720",
    "hd1080": "1920x1080", "2k": "2048x1080", "4k": "4096x2160", "uhd2160": "3840x2160",
    "uhd4320": "7680x4320",
}  # fmt: skip
_METHODS = {
    "nearest": "nearest", "neighbor": "nearest", "bilinear": "bilinear",
    "fast_bilinear": "bilinear", "bicubic": "bicubic", "lanczos": "lanczos",
}  # fmt: skip
# These ask swscale for the care that our scaler always takes.
_ACCURACY_FLAGS = {"accurate_rnd", "bitexact", "full_chroma_int", "full_chroma_inp"}
_FITTINGS = {"disable": None, "0": None, "decrease": min, "1": min, "increase": max, "2": max}


def parse_size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})x(\d{1,9})", _NAMED_SIZES.get(text, text))
    if not found:
        raise UsageError(f"a size is written WIDTHxHEIGHT, not {text!r}")
    check_size(int(found[1]), int(found[2]))
    return int(found[1]), int(found[2])


@dataclass(frozen=True)
class Crop(Operation):
    """Keeps a rectangle, by default the middle one."""

    w: int | str = "iw"
    h: int | str = "ih"
    x: int | str = "(iw-ow)/2"
    y: int | str = "(ih-oh)/2"
    keep_aspect: int | str = 0
    exact: int | str = 0

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        across, down = (1, 1) if _is_on(self.exact) else before.format.subsampling
        scope = _Scope(before)
        width, height = map(round, scope.solve(ow=self.w, oh=self.h))
        width, height = width // across * across, height // down * down
        if not (0 < width <= before.width and 0 < height <= before.height):
            raise UsageError(f"can't take {width}x{height} out of a {before} picture")
        x, y = map(round, scope.solve(x=self.x, y=self.y))
        x = min(max(x, 0), before.width - width) // across * across
        y = min(max(y, 0), before.height - height) // down * down
        canvas.crop(x, y, width, height)
        if _is_on(self.keep_aspect):
            aspect = before.aspect * Fraction(before.width * height, before.height * width)
            canvas.picture = replace(canvas.picture, aspect=aspect)


@dataclass(frozen=True)
class Pad(Operation):
    """Puts the picture on a larger one. A position that doesn't fit, such as -1, centres it."""

    w: int | str = "iw"
    h: int | str = "ih"
    x: int | str = 0
    y: int | str = 0
    color: str = "black"
    aspect: str = "0"

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        across, down = before.format.subsampling
        scope = _Scope(before)
        width, height = map(int, scope.solve(ow=self.w, oh=self.h))
        width, height = width or before.width, height or before.height
        if (shape := evaluate(self.aspect.replace(":", "/"), {}) / before.aspect) > 0:
            if height < _nearest(width / shape):
                height = _nearest(width / shape)
            else:
                width = _nearest(height * shape)
        scope.solve(ow=width, oh=height)
        x, y = map(int, scope.solve(x=self.x, y=self.y))
        if not 0 <= x <= width - before.width:
            x = int((width - before.width) / 2)
        if not 0 <= y <= height - before.height:
            y = int((height - before.height) / 2)
        width, height = width // across * across, height // down * down
        if width < before.width or height < before.height:
            raise UsageError(f"a {before} picture doesn't fit into {width}x{height}")
        check_size(width, height)
        # As in FFmpeg, a last column that only partly fills a chroma sample is painted over.
        canvas.crop(0, 0, before.width // across * across or before.width, before.height)
        canvas.pad(x // across * across, y // down * down, width, height, self.color)


@dataclass(frozen=True)
class Scale(Operation):
    """Resizes. A side of -1 keeps the proportions, and -2 also makes that side even."""

    w: int | str = "iw"
    h: int | str | None = None
    flags: str = "bicubic"
    size: str | None = None
    force_original_aspect_ratio: int | str = "disable"
    force_divisible_by: int | str = 1

    def __post_init__(self) -> None:
        self._method()
        if str(self.force_original_aspect_ratio) not in _FITTINGS:
            raise unknown("way to fit", str(self.force_original_aspect_ratio), _FITTINGS)

    def _method(self) -> str:
        methods = [flag for flag in self.flags.split("+") if flag and flag not in _ACCURACY_FLAGS]
        for method in methods:
            if method not in _METHODS:
                raise unknown("scaling method", method, _METHODS)
        return _METHODS[methods[-1]] if methods else "bicubic"

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        shape = before.width / before.height
        if self.size or (self.h is None and self.w != "iw"):
            width, height = parse_size(self.size or str(self.w))
        else:
            width, height = map(int, _Scope(before).solve(ow=self.w, oh=self.h or "ih"))
        width, height = width or before.width, height or before.height
        if width < 0 and height < 0:
            width, height = before.width, before.height
        if width < 0:
            width = max(_nearest(height * shape / -width), 1) * -width
        if height < 0:
            height = max(_nearest(width / shape / -height), 1) * -height
        if pick := _FITTINGS[str(self.force_original_aspect_ratio)]:
            unit = max(int(evaluate(self.force_divisible_by, {})), 1)
            snap = math.floor if pick is min else math.ceil
            width, height = (
                pick(_nearest(height * shape / unit), snap(width / unit)) * unit,
                pick(_nearest(width / shape / unit), snap(height / unit)) * unit,
            )
        check_size(width, height)
        canvas.resize(width, height, self._method())


class _Scope:
    """The variables of one filter's expressions."""

    def __init__(self, picture: Picture) -> None:
        shape = picture.width / picture.height
        across, down = picture.format.subsampling
        self._values: dict[str, float] = {
            "iw": picture.width, "in_w": picture.width, "ih": picture.height,
            "in_h": picture.height, "a": shape, "sar": float(picture.aspect),
            "dar": shape * picture.aspect, "hsub": across, "vsub": down,
        }  # fmt: skip

    def solve(self, **pair: int | str) -> list[float]:
        """Works out two expressions, either of which may use the other."""
        for name in pair:
            self._set(name, math.nan)
        for name in [*pair, *pair]:
            self._set(name, evaluate(pair[name], self._values))
        for name, expression in pair.items():
            if not math.isfinite(self._values[name]):
                raise UsageError(f"can't work out {expression!r}")
        return [self._values[name] for name in pair]

    def _set(self, name: str, value: float) -> None:
        self._values[name] = self._values[{"ow": "out_w", "oh": "out_h"}.get(name, name)] = value


def _nearest(value: float) -> int:
    return math.floor(round(value, 9) + 0.5)


def _is_on(flag: int | str) -> bool:
    if str(flag).lower() not in ("0", "1", "false", "true"):
        raise UsageError(f"expected 0 or 1, not {flag!r}")
    return str(flag).lower() in ("1", "true")
