"""Changes the pixel format."""

from dataclasses import dataclass, replace

from ...arguments import TEXT, check_kind
from ...picture.formats import PixelFormat, pixel_format
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ..registry import BuiltIn


@dataclass(frozen=True)
class Format(DeviceOperation):
    """Converts to a pixel format. Given several, joined by |, it takes the one that loses least."""

    pix_fmts: str

    def __post_init__(self) -> None:
        check_kind(TEXT, pix_fmts=self.pix_fmts)
        self._choices()

    def _choices(self) -> list[PixelFormat]:
        return [pixel_format(name) for name in self.pix_fmts.split("|")]

    def apply(self, canvas: Canvas) -> None:
        choices, given = self._choices(), canvas.picture.format
        if given not in choices:
            best = _best_for(given, choices)
            if best != choices[0]:
                canvas.steps.revisions.append(f"format={best.name}")
            canvas.convert(best)
        canvas.steps.is_format_chosen = True
        canvas.picture = replace(canvas.picture, slipped_from=None)


def _best_for(given: PixelFormat, choices: list[PixelFormat]) -> PixelFormat:
    if len(choices) == 1:
        return choices[0]
    from av.codec import find_best_pix_fmt_of_list  # FFmpeg's own judgement, so that we agree

    names = [choice.name for choice in choices]
    best, _ = find_best_pix_fmt_of_list(names, given.name, given.has_alpha)
    return pixel_format(best.name) if best else choices[0]


FILTER = BuiltIn(
    make=Format,
    summary="Converts to a pixel format, or to the best of several.",
    example="format=nv12",
)
