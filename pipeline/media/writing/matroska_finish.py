"""Gives a Matroska file what PyAV has no setter for, such as a track's aspect ratio. The muxer is
made to leave room, by spaces after each such track's name, and in a chapter's title."""

import os
import zlib
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from ...picture.formats import ceil_div
from ..containers.ebml import (
    CHAPTERS,
    CHECKSUM,
    TRACK_ENTRY,
    TRACK_NUMBER,
    TRACKS,
    VIDEO,
    VOID,
    Element,
    children_in,
    content_of,
    every,
    header_elements,
    number_in,
    packed,
)

_NAME, _WIDTH, _HEIGHT = 0x536E, 0xB0, 0xBA
_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT = 0x54B0, 0x54BA, 0x54B2
_DISPLAY = (_DISPLAY_WIDTH, _DISPLAY_HEIGHT, _DISPLAY_UNIT)
_COLOUR, _CROPS_ACROSS, _CROPS_DOWN = 0x55B0, (0x54CC, 0x54DD), (0x54BB, 0x54AA)
_AS_A_RATIO = 3  # a display unit, which WebM doesn't allow
_MODEST_HEIGHT = 1080  # players size their window by the display size
_VOID_HEAD = 5  # bytes
_SPARE_BYTES = 64  # for the display size, and for sizes that grow


class MatroskaEdit(NamedTuple):
    """A change to one Matroska track's header. The elements take the place of any of their kind."""

    aspect: Fraction = Fraction(1)
    track_elements: bytes = b""
    video_elements: bytes = b""
    colour_elements: bytes = b""

    @property
    def room(self) -> str:
        added = self.track_elements + self.video_elements + self.colour_elements
        return " " * (len(added) + _SPARE_BYTES)


def finish_matroska(
    file: BinaryIO, edits: dict[int, MatroskaEdit], chapters: bytes | None, is_webm: bool
) -> None:
    """`edits` go by the track's number."""
    for element in list(header_elements(file, file.seek(0, os.SEEK_END))):
        if element.id == TRACKS and edits:
            entries = every(content_of(file, element), TRACK_ENTRY)
            new = [packed(TRACK_ENTRY, _entry(entry, edits, is_webm)) for entry in entries]
            _overwrite(file, element, b"".join(new))
        elif element.id == CHAPTERS and chapters:
            kept = [child for child in children_in(chapters) if child[0] not in (CHECKSUM, VOID)]
            _overwrite(file, element, b"".join(packed(*child) for child in kept))


def _overwrite(file: BinaryIO, element: Element, body: bytes) -> None:
    old = content_of(file, element)
    has_checksum = children_in(old)[0][0] == CHECKSUM
    room = len(old) - len(body) - (len(packed(CHECKSUM, bytes(4))) if has_checksum else 0)
    body += packed(VOID, bytes(room - _VOID_HEAD), size_length=_VOID_HEAD - 1)
    file.seek(element.start)
    if has_checksum:
        file.write(packed(CHECKSUM, zlib.crc32(body).to_bytes(4, "little")))
    file.write(body)


def _entry(entry: bytes, edits: dict[int, MatroskaEdit], is_webm: bool) -> bytes:
    if (edit := edits.get(number_in(entry, TRACK_NUMBER))) is None:
        return entry
    result = b""
    for kind, content in children_in(entry):
        if kind == _NAME and not (content := content.removesuffix(edit.room.encode())):
            continue
        if kind == VIDEO:
            colour = _merged(b"".join(every(content, _COLOUR)), edit.colour_elements)
            added = edit.video_elements + (packed(_COLOUR, colour) if colour else b"")
            content = _merged(_video(content, edit.aspect, is_webm), added)
        result += packed(kind, content)
    return _merged(result, edit.track_elements)


def _merged(content: bytes, added: bytes) -> bytes:
    kinds = {kind for kind, _ in children_in(added)}
    return (
        b"".join(packed(*child) for child in children_in(content) if child[0] not in kinds) + added
    )


def _video(video: bytes, aspect: Fraction, is_webm: bool) -> bytes:
    kept = [(kind, content) for kind, content in children_in(video) if kind not in _DISPLAY]
    width, height = (
        number_in(video, side) - sum(number_in(video, crop) for crop in crops)
        for side, crops in ((_WIDTH, _CROPS_ACROSS), (_HEIGHT, _CROPS_DOWN))
    )
    across, down = (width * aspect / height).as_integer_ratio()
    times = ceil_div(height, down)  # the least size that has the exact shape, and loses no row
    display = {_DISPLAY_WIDTH: across * times, _DISPLAY_HEIGHT: down * times}
    if down > max(2 * height, _MODEST_HEIGHT):
        rounded = {_DISPLAY_WIDTH: max(round(width * aspect), 1), _DISPLAY_HEIGHT: height}
        display = rounded if is_webm else display | {_DISPLAY_UNIT: _AS_A_RATIO}
    added = [(kind, value.to_bytes(4)) for kind, value in display.items()]
    return b"".join(packed(kind, content) for kind, content in (*kept, *added))
