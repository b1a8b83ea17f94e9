"""What a video track says about its picture, besides the pixels."""

import struct
from dataclasses import replace
from typing import NamedTuple

from av import VideoFrame
from av.video.stream import VideoStream

from ...picture.description import Picture
from ...picture.orientation import UPRIGHT, Orientation
from ..filtering import describe_with_aspect
from ..quirks import codec_name, fraction, side_data
from ..side_data import fragile_in, with_side_data


class Properties(NamedTuple):
    picture: Picture
    orientation: Orientation
    has_matrix: bool
    fragile: tuple[str, ...]  # the names of metadata that encoding loses, unless we carry it


def read_properties(stream: VideoStream, frame: VideoFrame) -> Properties:
    """From the track and its first frame, which is the only one to carry some side data."""
    side: dict[str, bytes] = {kind.name: bytes(data) for kind, data in side_data(frame).items()}
    fragile = fragile_in(frame)
    orientation = None
    if matrix := side.get("DISPLAYMATRIX"):
        orientation = Orientation.from_display_matrix(struct.unpack("9i", matrix))
        if orientation is None:
            fragile.append("display matrix, which tilts the picture by an odd angle,")
    if "frame_cropping" in getattr(stream.codec_context, "coded_side_data", ()):  # PyAV 19
        fragile.append("container's crop window")
    aspect = fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio, 1)
    picture = with_side_data(describe_with_aspect(frame, aspect), frame)
    if codec_name(stream) != "hevc":  # whose packets we can take it from
        picture = replace(picture, extras=picture.extras._replace(has_hdr10_plus=False))
    return Properties(
        picture=picture,
        orientation=orientation or UPRIGHT,
        has_matrix=bool(matrix),
        fragile=tuple(fragile),
    )
