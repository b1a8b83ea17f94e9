"""What a video track says about its picture, besides the pixels."""

import struct
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from av import VideoFrame
from av.video.stream import VideoStream

from ...picture.description import Mastering, Picture
from ...picture.orientation import UPRIGHT, Orientation
from ..filtering import describe_frame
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


class Properties(NamedTuple):
    picture: Picture
    orientation: Orientation
    has_matrix: bool
    unkept: tuple[str, ...]


def read_properties(stream: VideoStream, frame: VideoFrame) -> Properties:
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
    levels = side.get("CONTENT_LIGHT_LEVEL")
    picture = replace(
        describe_frame(frame),
        aspect=fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio, 1),
        mastering=_mastering(side.get("MASTERING_DISPLAY_METADATA")),
        light_levels=struct.unpack_from("2I", levels) if levels else None,
    )
    return Properties(
        picture=picture,
        orientation=orientation or UPRIGHT,
        has_matrix=bool(matrix),
        unkept=tuple(unkept),
    )


def unkept_in(frame: VideoFrame) -> list[str]:
    side = side_data(frame)
    return [
        _UNKEPT[kind.name]
        for kind in side
        # A stereo layout of zero says that the picture is plain 2D.
        if kind.name in _UNKEPT and (kind.name != "STEREO3D" or any(bytes(side[kind])[:4]))
    ]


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
