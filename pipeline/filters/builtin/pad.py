"""Pads, with FFmpeg's arguments and rounding."""

from dataclasses import dataclass

from ...errors import UsageError
from ...picture.description import check_size
from ...plan.operation import Operation
from ...plan.planner import Canvas
from ..expressions import evaluate
from ..sizes import Scope, nearest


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
        scope = Scope(before)
        width, height = map(int, scope.solve(ow=self.w, oh=self.h))
        width, height = width or before.width, height or before.height
        if (shape := evaluate(self.aspect.replace(":", "/"), {}) / before.aspect) > 0:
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
