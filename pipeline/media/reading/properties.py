"""What a video track says about its picture, besides the pixels."""

import re
import struct
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from av import VideoFrame

from ...picture.description import SITINGS, Picture
from ...picture.orientation import UPRIGHT, Orientation
from ..av_frames import picture_of
from ..ffmpeg_log import log
from ..filtering import filter_graph
from ..quirks import fraction, side_data

# Side data that describes the old pixels, or that PyAV can't hand to an encoder.
_UNKEPT = {
    "DOVI_RPU_BUFFER": "Dolby Vision metadata",
    "DOVI_METADATA": "Dolby Vision metadata",
    "DYNAMIC_HDR_PLUS": "HDR10+ dynamic metadata",
    "DYNAMIC_HDR_VIVID": "HDR Vivid dynamic metadata",
    "AMBIENT_VIEWING_ENVIRONMENT": "ambient viewing metadata",
    "SPHERICAL": "360-degree projection metadata",
    "STEREO3D": "stereo 3D layout metadata",
    "ICC_PROFILE": "ICC profile",
    "EXIF": "EXIF metadata",
    "UNKNOWN_31": "EXIF metadata",  # as PyAV 18 calls it
}
_FIRST_FIELDS: dict[str, Literal["top", "bottom"]] = {"T": "top", "B": "bottom"}


class Mastering(NamedTuple):
    """The HDR10 mastering display: (x, y) of red, green, blue and white, and cd/m2."""

    points: tuple[tuple[Fraction, Fraction], ...]
    darkest: Fraction
    brightest: Fraction


class Properties(NamedTuple):
    picture: Picture
    range_tag: int
    primaries: int
    transfer: int
    siting_is_stated: bool
    orientation: Orientation
    has_matrix: bool
    mastering: Mastering | None
    light_levels: tuple[int, int] | None
    unkept: tuple[str, ...]


def read_properties(stream: Any, frame: VideoFrame) -> Properties:
    """From the track and its first frame, which is the only one to carry some side data."""
    side: dict[str, bytes] = {kind.name: bytes(data) for kind, data in side_data(frame).items()}
    unkept = unkept_in(frame)
    orientation = None
    if matrix := side.get("DISPLAYMATRIX"):
        orientation = Orientation.from_display_matrix(struct.unpack("9i", matrix))
        if orientation is None:
            unkept.append("display matrix, which tilts the picture by an odd angle,")
    if "frame_cropping" in getattr(stream.codec_context, "coded_side_data", ()):  # PyAV 19
        unkept.append("container's crop window")
    siting, field = _siting_and_field(frame)
    picture = replace(
        picture_of(frame),
        aspect=fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio, 1),
        siting=SITINGS.get(siting, SITINGS["left"]),
        first_field=_FIRST_FIELDS.get(field),
    )
    levels = side.get("CONTENT_LIGHT_LEVEL")
    return Properties(
        picture, frame.color_range, frame.color_primaries, frame.color_trc, siting in SITINGS,
        orientation or UPRIGHT, bool(matrix), _mastering(side.get("MASTERING_DISPLAY_METADATA")),
        struct.unpack_from("2I", levels) if levels else None, tuple(unkept),
    )  # fmt: skip


def unkept_in(frame: VideoFrame) -> list[str]:
    side = side_data(frame)
    return [
        _UNKEPT[kind.name]
        for kind in side
        # A stereo layout of zero says that the picture is plain 2D.
        if kind.name in _UNKEPT and (kind.name != "STEREO3D" or any(bytes(side[kind])[:4]))
    ]


def _siting_and_field(frame: VideoFrame) -> tuple[str, str]:
    # PyAV can't read a frame's field order, nor its siting before version 19. FFmpeg prints both.
    with log.all_lines() as lines:
        graph = filter_graph(frame, ("showinfo", "checksum=0"))
        graph.push(frame)
        graph.pull()
    found = re.search(r" cl:(\w+) .* i:(\w)", "".join(text for _, _, text in lines))
    return (found[1], found[2]) if found else ("", "")


def _mastering(data: bytes | None) -> Mastering | None:
    if not data:
        return None
    *pairs, has_primaries, has_luminance = struct.unpack_from("22i", data)
    if not (has_primaries or has_luminance):
        return None
    *xy, darkest, brightest = (
        Fraction(top, bottom or 1) for top, bottom in zip(pairs[::2], pairs[1::2], strict=True)
    )
    return Mastering(tuple(zip(xy[::2], xy[1::2], strict=True)), darkest, brightest)
