"""Crops, with FFmpeg's arguments and rounding."""

from dataclasses import dataclass, replace
from fractions import Fraction

from ...errors import UsageError
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ..registry import BuiltIn
from ..sizes import Scope, check_fixed, is_on


@dataclass(frozen=True)
class Crop(DeviceOperation):
    """Keeps a rectangle, by default the middle one."""

    w: int | str = "iw"
    h: int | str = "ih"
    x: int | str = "(iw-ow)/2"
    y: int | str = "(ih-oh)/2"
    keep_aspect: int | str = 0
    exact: int | str = 0

    def __post_init__(self) -> None:
        check_fixed(self.w, self.h, self.x, self.y)

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        across, down = (1, 1) if is_on(self.exact) else before.format.subsampling
        scope = Scope(before)
        width, height = map(round, scope.solve(ow=self.w, oh=self.h))
        width, height = width // across * across, height // down * down
        if not (0 < width <= before.width and 0 < height <= before.height):
            raise UsageError(f"can't take {width}x{height} out of a {before} picture")
        x, y = map(round, scope.solve(x=self.x, y=self.y))
        x = min(max(x, 0), before.width - width) // across * across
        y = min(max(y, 0), before.height - height) // down * down
        canvas.crop(x, y, width, height)
        if is_on(self.keep_aspect):
            aspect = before.aspect * Fraction(before.width * height, before.height * width)
            canvas.picture = replace(canvas.picture, aspect=aspect)


FILTER = BuiltIn(
    make=Crop, summary="Keeps a rectangle, by default the middle one.", example="crop=iw/2:ih/2"
)
