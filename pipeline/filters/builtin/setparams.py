"""Corrects tags, and leaves the samples as they are."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ...errors import unknown
from ...picture.description import FULL_RANGE, LIMITED_RANGE, SITINGS
from ...picture.formats import FORMATS
from ...picture.tags import TAGS
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ..registry import BuiltIn

_FIELDS: dict[str, Literal["top", "bottom"] | None] = {"tff": "top", "bff": "bottom", "prog": None}
_RANGES = {
    **dict.fromkeys(("limited", "tv", "mpeg"), LIMITED_RANGE),
    **dict.fromkeys(("full", "pc", "jpeg"), FULL_RANGE),
}


@dataclass(frozen=True)
class SetParams(DeviceOperation):
    """Sets colour and field tags. The arguments are FFmpeg's, and "auto" keeps a tag."""

    field_mode: str = "auto"
    range: str = "auto"
    color_primaries: str = "auto"
    color_trc: str = "auto"
    colorspace: str = "auto"
    chroma_location: str = "auto"

    def __post_init__(self) -> None:
        self._changes()

    def _changes(self) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for attribute, option, choices in [
            ("first_field", "field_mode", _FIELDS),
            ("range_tag", "range", _RANGES),
            ("primaries", "color_primaries", TAGS["primaries"]),
            ("transfer", "color_trc", TAGS["transfer"]),
            ("matrix", "colorspace", TAGS["matrix"]),
            ("siting", "chroma_location", SITINGS),
        ]:
            assert isinstance(choices, dict)
            if (name := getattr(self, option)) != "auto":
                if name not in choices:
                    raise unknown(f"value of {option}", name, choices)
                changes[attribute] = choices[name]
        return changes

    def apply(self, canvas: Canvas) -> None:
        before, changes = canvas.picture, self._changes()
        if before.format.is_rgb:  # which has only one matrix and range
            changes = {
                name: value
                for name, value in changes.items()
                if name not in ("matrix", "range_tag")
            }
        after = replace(before, **changes)
        if "range_tag" in changes:
            after = replace(after, full_range=after.range_tag == FULL_RANGE)
            if not after.full_range:  # the name of such a format is a tag too
                after = replace(after, format=FORMATS[after.format.name.replace("yuvj", "yuv")])
        if before.is_hdr and not after.is_hdr:
            after = replace(after, mastering=None, light_levels=None)
        if any(getattr(before, name) != getattr(after, name) for name in (*TAGS, "full_range")):
            after = after.recoloured()
        if (before.primaries, before.transfer) != (after.primaries, after.transfer):
            after = replace(after, extras=after.extras._replace(icc_profile=None))
        canvas.picture = replace(
            after,
            siting_is_stated=before.siting_is_stated or "siting" in changes,
            matrix_is_assumed=before.matrix_is_assumed and "matrix" not in changes,
        )


FILTER = BuiltIn(
    make=SetParams,
    summary="Corrects tags, and leaves the samples as they are.",
    example="setparams=range=full",
)
