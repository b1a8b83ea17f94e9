"""What a container says of a video track and doesn't put on its frames. PyAV 18 can't read a
stream's side data, so FFmpeg writes it into a Matroska header, which is read back."""

import io
from typing import NamedTuple

import av
from av.video.stream import VideoStream

from ...picture.extras import Margins
from ..containers.ebml import (
    ADDITION,
    ADDITION_DATA,
    ADDITION_TYPE,
    TRACK_ENTRY,
    VIDEO,
    content_of,
    every,
    number_in,
    tracks_of,
)
from ..quirks import open_output

_CROPS = (0x54CC, 0x54DD, 0x54BB, 0x54AA)  # left, right, top and bottom


class StreamSideData(NamedTuple):
    """What a container says of a video track."""

    crop: Margins | None = None  # what players leave out
    dolby_record: tuple[bytes, bytes] | None = None  # its box's name, and its content


def read_stream_side_data(stream: VideoStream) -> StreamSideData:
    file = io.BytesIO()
    try:
        with open_output(file, format="matroska") as output:
            output.add_stream_from_template(stream, opaque=True)
            output.start_encoding()
    except (av.FFmpegError, ValueError):  # a codec that Matroska can't hold
        return StreamSideData()
    tracks = tracks_of(file, len(file.getvalue()))
    entry = b"".join(every(content_of(file, tracks), TRACK_ENTRY)) if tracks else b""
    crop = Margins(*(number_in(b"".join(every(entry, VIDEO)), side) for side in _CROPS))
    records = [
        (kind, record)
        for addition in every(entry, ADDITION)
        for kind in every(addition, ADDITION_TYPE)
        for record in every(addition, ADDITION_DATA)
        if kind.startswith(b"dv")
    ]
    return StreamSideData(crop if any(crop) else None, next(iter(records), None))
