"""Turns HDR into SDR."""

from dataclasses import dataclass, replace

from ...errors import UsageError, unknown
from ...picture.description import BT709, UNSPECIFIED, Picture
from ...picture.tags import BT2020
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ...plan.recolouring import check_plain_colours
from ..expressions import evaluate
from ..registry import BuiltIn
from ..tone_curves import CURVES, ToneMap

_USUAL_PEAK = 1000  # nits
_LEAST_PEAK, _HIGHEST_PEAK = 100, 10000
_ADVICE = "write just tonemap, which does all of FFmpeg's zscale and tonemap recipe"


@dataclass(frozen=True)
class Tonemap(DeviceOperation):
    """PQ or HLG becomes BT.709 for a BT.1886 display. Any other picture stays as it is."""

    curve: str = "bt2390"
    peak: float | None = None

    def apply(self, canvas: Canvas) -> None:
        picture = canvas.picture
        check_plain_colours(picture)
        if not picture.is_hdr:
            return
        if picture.format.has_chroma and (
            picture.matrix == UNSPECIFIED or picture.matrix_is_assumed
        ):
            canvas.picture = replace(
                picture, matrix=BT2020, matrix_is_assumed=False
            )  # HDR has no other
        is_rgb = picture.format.is_rgb
        canvas.grade(
            ToneMap(
                self.curve, picture.transfer, picture.primaries, self.peak or _peak_of(picture)
            ),
            matrix=picture.matrix if is_rgb else BT709,
            matrix_before_rgb=BT709 if is_rgb else None,
            primaries=BT709,
            transfer=BT709,
            mastering=None,
            light_levels=None,
            wants_dither=True,
            extras=picture.extras._replace(icc_profile=None),
        )


def _peak_of(picture: Picture) -> float:
    """Files state nonsense too, such as zero."""
    stated = [
        picture.light_levels and picture.light_levels[0],
        picture.mastering and picture.mastering.brightest,
    ]
    return next(
        (float(nits) for nits in stated if nits and _LEAST_PEAK <= nits <= _HIGHEST_PEAK),
        _USUAL_PEAK,
    )


def _from_text(tonemap: str = "bt2390", peak: str | None = None, desat: str = "0") -> Tonemap:
    if tonemap not in CURVES:
        raise unknown("tone curve", tonemap, CURVES)
    if evaluate(desat, {}):
        raise UsageError(f"tonemap never desaturates highlights; {_ADVICE}")
    nits = None if peak is None else evaluate(peak, {})
    if nits is not None and not _LEAST_PEAK <= nits <= _HIGHEST_PEAK:
        raise UsageError(
            f"tonemap's peak is in nits, from {_LEAST_PEAK} to {_HIGHEST_PEAK}, not {peak!r}"
        )
    return Tonemap(curve=tonemap, peak=nits)


FILTER = BuiltIn(
    make=_from_text,
    summary="Turns HDR into SDR, and leaves SDR as it is.",
    example="setparams=color_trc=smpte2084,tonemap",
    for_ffmpeg=None,
)
