"""Scales, with FFmpeg's arguments and rounding."""

import math
import re
from dataclasses import dataclass

from ...arguments import TEXT, check_kind, check_optional
from ...errors import unknown
from ...picture.description import check_size
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ..expressions import evaluate
from ..registry import BuiltIn
from ..sizes import Scope, check_fixed, nearest, parse_size

_METHODS = {
    "nearest": "nearest",
    "neighbor": "nearest",
    "bilinear": "bilinear",
    "fast_bilinear": "bilinear",
    "bicubic": "bicubic",
    "lanczos": "lanczos",
}
# These ask swscale for the care that our scaler always takes.
_ACCURACY_FLAGS = {"accurate_rnd", "bitexact", "full_chroma_int", "full_chroma_inp"}
_FITTINGS = {"disable": None, "0": None, "decrease": min, "1": min, "increase": max, "2": max}


@dataclass(frozen=True)
class Scale(DeviceOperation):
    """Resizes. A side of -1 keeps the proportions, and -2 also makes that side even."""

    w: int | str = "iw"
    h: int | str | None = None
    flags: str = "bicubic"
    size: str | None = None
    force_original_aspect_ratio: int | str = "disable"
    force_divisible_by: int | str = 1

    def __post_init__(self) -> None:
        check_kind(TEXT, flags=self.flags)
        check_optional(TEXT, size=self.size)
        self._method()
        if self.h is not None:
            check_fixed(self.w, self.h)
        if str(self.force_original_aspect_ratio) not in _FITTINGS:
            raise unknown("way to fit", str(self.force_original_aspect_ratio), _FITTINGS)

    def _method(self) -> str:
        methods = [flag for flag in self.flags.split("+") if flag and flag not in _ACCURACY_FLAGS]
        for method in methods:
            if method not in _METHODS:
                raise unknown("scaling method", method, _METHODS)
        return _METHODS[methods[-1]] if methods else "bicubic"

    @property
    def sides_that_are_set(self) -> tuple[bool, bool]:
        """Whether the width and the height are numbers that the user chose."""
        if self.size or (self.h is None and self.w != "iw"):
            return True, True
        is_exact = not _FITTINGS[str(self.force_original_aspect_ratio)]
        width, height = (bool(re.fullmatch(r"[1-9]\d*", str(side))) for side in (self.w, self.h))
        return width, height and is_exact

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        shape = before.width / before.height
        if self.size or (self.h is None and self.w != "iw"):
            width, height = parse_size(self.size or str(self.w))
        else:
            width, height = map(int, Scope(before).solve(ow=self.w, oh=self.h or "ih"))
        width, height = width or before.width, height or before.height
        if width < 0 and height < 0:
            width, height = before.width, before.height
        if width < 0:
            width = max(nearest(height * shape / -width), 1) * -width
        if height < 0:
            height = max(nearest(width / shape / -height), 1) * -height
        if pick := _FITTINGS[str(self.force_original_aspect_ratio)]:
            unit = max(int(evaluate(self.force_divisible_by, {})), 1)
            snap = math.floor if pick is min else math.ceil
            width, height = (
                pick(nearest(height * shape / unit), snap(width / unit)) * unit,
                pick(nearest(width / shape / unit), snap(height / unit)) * unit,
            )
        check_size(width, height)
        canvas.resize(width, height, self._method())


FILTER = BuiltIn(make=Scale, summary="Resizes.", example="scale=32:20")
