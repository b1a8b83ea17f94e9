"""What is known of one frame, and PyAV has no place for."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from av import VideoFrame

from ..picture.orientation import UPRIGHT, Orientation
from .codecs.nal_units import NalReader, unescaped

HEVC_SEI, HEVC_RPU = 39, 62
REGISTERED_DATA = 4  # a kind of SEI message
_HDR10_PLUS_MARK = bytes.fromhex("b5003c000104")


class FrameNotes(NamedTuple):
    """What is known of one frame besides PyAV's own fields."""

    aspect: Fraction | None = None  # where it is no longer the stream's
    rpu: bytes | None = None  # Dolby Vision's
    hdr10_plus: bytes | None = None
    turn: Orientation = UPRIGHT  # for an image whose EXIF differs from the first one's
    is_damaged: bool = False  # or predicted from a frame that is


NO_NOTES = FrameNotes()


def notes_on(frame: VideoFrame) -> FrameNotes:
    """They ride on a frame from its decoder to the chain."""
    return frame.opaque if isinstance(frame.opaque, FrameNotes) else NO_NOTES


def notes_in(packet: bytes, reader: NalReader) -> FrameNotes:
    """Of an HEVC packet."""
    notes = NO_NOTES
    for unit in reader.units(packet):
        if reader.kind(unit) == HEVC_RPU:
            notes = notes._replace(rpu=unescaped(unit[2:]))
        elif reader.kind(unit) == HEVC_SEI:
            for kind, message in _messages(unescaped(unit[2:])):
                if kind == REGISTERED_DATA and message.startswith(_HDR10_PLUS_MARK):
                    notes = notes._replace(hdr10_plus=message)
    return notes


def _messages(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Each starts with its kind and its size, which are sums of bytes up to one under 255."""
    while head := re.match(rb"(\xff*[^\xff])(\xff*[^\xff])", content):
        end = head.end() + sum(head[2])
        yield sum(head[1]), content[head.end() : end]
        content = content[end:]
