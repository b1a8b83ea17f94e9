"""Gives Matroska's video tracks what PyAV has no setter for, such as their aspect ratio. The muxer
is made to leave room, by spaces after each such track's name."""

import os
import zlib
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from ...picture.formats import ceil_div
from ..ebml import (
    CHECKSUM,
    TRACK_ENTRY,
    TRACK_NUMBER,
    VIDEO,
    VOID,
    children_in,
    content_of,
    packed,
    tracks_of,
)

ROOM = " " * 256
_NAME, _WIDTH, _HEIGHT = 0x536E, 0xB0, 0xBA
_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT = 0x54B0, 0x54BA, 0x54B2
_DISPLAY = (_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT)
_AS_A_RATIO = 3  # a display unit, which WebM doesn't allow
_MODEST_HEIGHT = 1080  # players size their window by the display size
_VOID_HEAD = 3  # bytes


class VideoEdit(NamedTuple):
    aspect: Fraction
    track_elements: bytes = b""
    video_elements: bytes = b""


def finish_matroska(file: BinaryIO, edits: dict[int, VideoEdit], is_webm: bool) -> None:
    """`edits` go by the track's number."""
    tracks = tracks_of(file, file.seek(0, os.SEEK_END))
    assert tracks
    old = content_of(file, tracks)
    children = children_in(old)
    entries = [_entry(entry, edits, is_webm) for kind, entry in children if kind == TRACK_ENTRY]
    body = b"".join(packed(TRACK_ENTRY, entry) for entry in entries)
    has_checksum = children[0][0] == CHECKSUM
    room = len(old) - len(body) - (len(packed(CHECKSUM, bytes(4))) if has_checksum else 0)
    body += packed(VOID, bytes(room - _VOID_HEAD), size_length=_VOID_HEAD - 1)
    file.seek(tracks.start)
    if has_checksum:
        file.write(packed(CHECKSUM, zlib.crc32(body).to_bytes(4, "little")))
    file.write(body)


def _entry(entry: bytes, edits: dict[int, VideoEdit], is_webm: bool) -> bytes:
    children = children_in(entry)
    if (edit := edits.get(int.from_bytes(dict(children)[TRACK_NUMBER]))) is None:
        return entry
    result = b""
    for kind, content in children:
        if kind == _NAME and not (content := content.removesuffix(ROOM.encode())):
            continue
        if kind == VIDEO:
            content = _video(content, edit.aspect, is_webm) + edit.video_elements
        result += packed(kind, content)
    return result + edit.track_elements


def _video(video: bytes, aspect: Fraction, is_webm: bool) -> bytes:
    kept = [(kind, content) for kind, content in children_in(video) if kind not in _DISPLAY]
    width, height = (int.from_bytes(dict(kept)[kind]) for kind in (_WIDTH, _HEIGHT))
    across, down = (width * aspect / height).as_integer_ratio()
    times = ceil_div(height, down)  # the least size that has the exact shape, and loses no row
    display = {_DISPLAY_WIDTH: across * times, _DISPLAY_HEIGHT: down * times}
    if down > max(2 * height, _MODEST_HEIGHT):
        rounded = {_DISPLAY_WIDTH: max(round(width * aspect), 1), _DISPLAY_HEIGHT: height}
        display = rounded if is_webm else display | {_DISPLAY_UNIT: _AS_A_RATIO}
    added = [(kind, value.to_bytes(4)) for kind, value in display.items()]
    return b"".join(packed(kind, content) for kind, content in (*kept, *added))
