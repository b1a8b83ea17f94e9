"""Changes the pixel format."""

from dataclasses import dataclass

from ...picture.formats import PixelFormat, pixel_format
from ...plan.operation import Operation
from ...plan.planner import Canvas


@dataclass(frozen=True)
class Format(Operation):
    """Converts to a pixel format. Given several, joined by |, it prefers the current one."""

    pix_fmts: str

    def __post_init__(self) -> None:
        self._choices()

    def _choices(self) -> list[PixelFormat]:
        return [pixel_format(name) for name in self.pix_fmts.split("|")]

    def apply(self, canvas: Canvas) -> None:
        choices = self._choices()
        if canvas.picture.format not in choices:
            canvas.convert(choices[0])
