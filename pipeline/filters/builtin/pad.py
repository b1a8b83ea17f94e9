"""Pads, with FFmpeg's arguments and rounding."""

import re
from dataclasses import dataclass

from ...errors import UsageError, unknown
from ...picture.description import check_size
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ..expressions import evaluate
from ..registry import BuiltIn
from ..sizes import Scope, check_fixed, nearest


@dataclass(frozen=True)
class Pad(DeviceOperation):
    """Puts the picture on a larger one. A position that doesn't fit, such as -1, centres it."""

    w: int | str = "iw"
    h: int | str = "ih"
    x: int | str = 0
    y: int | str = 0
    color: str = "black"
    aspect: str = "0"

    def __post_init__(self) -> None:
        check_fixed(self.w, self.h, self.x, self.y)

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        across, down = before.format.subsampling
        scope = Scope(before)
        width, height = map(int, scope.solve(ow=self.w, oh=self.h))
        width, height = width or before.width, height or before.height
        if (shape := evaluate(str(self.aspect).replace(":", "/"), {}) / before.aspect) > 0:
            if height < nearest(width / shape):
                height = nearest(width / shape)
            else:
                width = nearest(height * shape)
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


def _from_text(
    w: str = "iw",
    h: str = "ih",
    x: int | str = 0,
    y: int | str = 0,
    color: str = "black",
    eval: str = "init",
    aspect: str = "0",
) -> Pad:
    """Either `eval` comes to the same, since sizes are worked out for each new size of picture."""
    if eval not in ("init", "frame", "0", "1"):
        if not re.fullmatch(r"[\d.:/]+", eval):
            raise unknown("value of eval", eval, ["init", "frame"])
        aspect = eval  # the first release took the aspect ratio in this place
    return Pad(w=w, h=h, x=x, y=y, color=color, aspect=aspect)


FILTER = BuiltIn(
    make=_from_text, summary="Puts the picture on a larger one.", example="pad=iw+8:ih+8:-1:-1"
)
