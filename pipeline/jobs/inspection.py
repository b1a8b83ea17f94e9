"""The losses that only the frames themselves reveal."""

from collections.abc import Iterable

from av import VideoFrame

from ..graph.frame import Frame
from ..graph.wiring import Wiring
from ..media.filtering import FieldCheck
from ..media.frame_notes import notes_on
from ..media.quirks import format_name, has_captions
from ..media.reading.source import Source
from ..media.side_data import fragile_in
from ..media.writing.encoding import KEEPS_CAPTIONS, Encoding
from ..media.writing.layout import Layout

_LEAST_DRIFT = 0.1  # seconds
_ENDS_INTERLACING = ("bwdif", "estdif", "field", "separatefields", "setfield", "w3fdif", "yadif")


def losses_beside_the_pixels(
    fragile: Iterable[str], has_captions: bool, encoding: Encoding
) -> list[str]:
    kept = encoding.picture.extras.names()
    losses = [f"the {what} is dropped" for what in fragile if what not in kept]
    if has_captions and encoding.encoder not in KEEPS_CAPTIONS:
        losses.append(f"the closed captions are dropped: {encoding.encoder} can't carry them")
    return losses


def field_check_for(source: Source, wiring: Wiring, encoding: Encoding) -> FieldCheck | None:
    """An output has one field order. None where the chain does away with the fields anyway."""
    first = source.properties.picture
    if encoding.picture.first_field:
        return FieldCheck(first)
    has_deinterlacer = any(operation.name in _ENDS_INTERLACING for operation in wiring.on_ffmpeg)
    return None if first.first_field or has_deinterlacer else FieldCheck(first)


def losses_in(
    frame: VideoFrame, source: Source, encoding: Encoding, fields: FieldCheck | None
) -> list[str]:
    first, losses = source.properties.picture, []
    if (frame.width, frame.height, format_name(frame)) != (
        first.width,
        first.height,
        source.first_format,
    ):
        losses.append(
            "the picture's size or format changes midway: "
            f"later frames are fitted inside the first one's {first}"
        )
    elif notes_on(frame).aspect:
        losses.append(
            "the aspect ratio changes midway: later frames are fitted inside the first one's shape"
        )
    elif fields and not fields.agrees_with(frame):
        losses.append(
            "the interlacing or field order changes midway: all frames are marked like the first"
        )
    if len(frame.side_data):
        losses += losses_beside_the_pixels(fragile_in(frame), has_captions(frame), encoding)
    return losses


class Span:
    """From the start of the first frame that it is shown to the end of the last."""

    def __init__(self) -> None:
        self.start = self.end = self.last_length = 0.0
        self.is_empty = True

    def see(self, frame: Frame) -> None:
        if self.is_empty:
            self.start, self.is_empty = frame.time, False
        self.last_length = frame.seconds
        self.end = frame.time + self.last_length


def foreseen_drift(wiring: Wiring, layout: Layout) -> list[str]:
    """Playing backwards keeps the length, so comparing spans wouldn't show it."""
    is_reversed = any(operation.name == "reverse" for operation in wiring.on_ffmpeg)
    followers = _followers(layout)
    return [f"the picture is reversed; {followers}"] if is_reversed and followers else []


def drift(before: Span, after: Span, layout: Layout) -> list[str]:
    slack = max(before.last_length, after.last_length, _LEAST_DRIFT) + 0.001
    has_moved = abs(after.start - before.start) > slack or abs(after.end - before.end) > slack
    if not (has_moved and (followers := _followers(layout))):
        return []
    return [
        f"the chain changes the picture's duration, from {before.start:.2f}-{before.end:.2f} s "
        f"to {after.start:.2f}-{after.end:.2f} s; {followers}"
    ]


def _followers(layout: Layout) -> str | None:
    kinds = {route.stream.type for route in layout.routes}
    if "audio" in kinds:
        return "the sound doesn't follow"
    if "subtitle" in kinds:
        return "the subtitles don't follow"
    return "the chapters don't follow" if layout.source.chapters else None
