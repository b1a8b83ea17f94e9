"""What a video track says about its picture, besides the pixels."""

import struct
from dataclasses import replace
from typing import NamedTuple

from av import VideoFrame
from av.video.stream import VideoStream

from ...picture.description import Picture
from ...picture.extras import DOLBY_VISION, Margins
from ...picture.orientation import UPRIGHT, Orientation
from ...plan.adapting import CropWindow, Fit, TurnLikeTheFirst
from ...plan.operation import DeviceOperation, Orient
from ..filtering import describe_with_aspect
from ..quirks import codec_name, fraction, side_data
from ..side_data import side_data_names_in, with_side_data
from .stream_side_data import read_stream_side_data


class Properties(NamedTuple):
    """A video track's picture, display matrix and side data."""

    picture: Picture
    orientation: Orientation
    has_matrix: bool
    side_data_names: tuple[
        str, ...
    ]  # the names of metadata that encoding loses, unless we carry it
    crop: Margins | None
    dolby_record: tuple[bytes, bytes] | None

    def to_shown(self, fit: bool = False) -> list[DeviceOperation]:
        """From a stored frame to the picture that a player shows. With `fit`, a frame of another
        size or format is first made like the first."""
        fitting = [Fit(self.picture)] if fit else []
        cropping = [CropWindow(self.crop)] if self.crop else []
        return [TurnLikeTheFirst(), *fitting, *cropping, Orient(self.orientation)]


def read_properties(stream: VideoStream, frame: VideoFrame) -> Properties:
    """From the track and its first frame, which is the only one to carry some side data."""
    side_data_names, (crop, dolby_record) = side_data_names_in(frame), read_stream_side_data(stream)
    if (orientation := orientation_of(frame)) is None:
        side_data_names.append("display matrix, which tilts the picture by an odd angle,")
    if dolby_record:
        side_data_names.append(DOLBY_VISION)
    aspect = fraction(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio, 1)
    picture = with_side_data(describe_with_aspect(frame, aspect), frame)
    if codec_name(stream) != "hevc":  # whose packets we can take it from
        picture = replace(picture, extras=picture.extras._replace(has_hdr10_plus=False))
    return Properties(
        picture=picture,
        orientation=orientation or UPRIGHT,
        has_matrix="DISPLAYMATRIX" in side_data(frame),
        side_data_names=tuple(dict.fromkeys(side_data_names)),
        crop=crop,
        dolby_record=dolby_record,
    )


def orientation_of(frame: VideoFrame) -> Orientation | None:
    """None for a tilt."""
    if (matrix := side_data(frame).get("DISPLAYMATRIX")) is None:
        return UPRIGHT
    return Orientation.from_display_matrix(struct.unpack("9i", bytes(matrix)))
