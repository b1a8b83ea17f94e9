"""Puts the source's Dolby Vision, HDR10+ and ambient viewing metadata into encoded HEVC packets."""

import re
import struct
from collections.abc import Callable

from ...picture.extras import Extras, moved_margins
from ..codecs.dolby_vision import with_active_area
from ..codecs.nal_units import escaped
from ..frame_notes import HEVC_RPU, HEVC_SEI, NO_NOTES, REGISTERED_DATA, FrameNotes
from ..quirks import AnyPacket, packet_like

_START_CODE = b"\0\0\0\1"
_FIRST_SLICE = re.compile(rb"\x00?\x00\x00\x01[\x00-\x3f]")
_AMBIENT_VIEWING = 148  # a kind of SEI message


class HdrUnits:
    """Adds the source's dynamic HDR metadata to encoded HEVC packets."""

    def __init__(
        self, extras: Extras, source_size: tuple[int, int], lose: Callable[[str], None]
    ) -> None:
        self._extras, self._source_size, self._lose = extras, source_size, lose
        self._waiting: dict[int, FrameNotes] = {}

    def expect(self, pts: int, notes: FrameNotes) -> None:
        self._waiting[pts] = notes

    def added_to(self, packet: AnyPacket) -> AnyPacket:
        extras, notes = self._extras, self._waiting.pop(packet.pts or 0, NO_NOTES)
        before = after = b""
        if extras.ambient and packet.is_keyframe:
            before += _sei(_AMBIENT_VIEWING, struct.pack(">IHH", *extras.ambient))
        if extras.has_hdr10_plus and notes.hdr10_plus:
            before += _sei(REGISTERED_DATA, notes.hdr10_plus)
        if extras.dolby_profile and notes.rpu:
            after = _unit(HEVC_RPU, self._moved(notes.rpu))
        content = bytes(packet)
        if not (before or after) or not (first_slice := _FIRST_SLICE.search(content)):
            return packet
        content = content[: first_slice.start()] + before + content[first_slice.start() :] + after
        return packet_like(packet, content)

    def _moved(self, rpu: bytes) -> bytes:
        if not (moves := self._extras.moves):
            return rpu
        try:
            return with_active_area(
                rpu, lambda margins: moved_margins(margins, *self._source_size, moves)
            )
        except ValueError as error:
            self._lose(f"Dolby Vision's active area can't be updated: {error}")
            return rpu


def _sei(kind: int, message: bytes) -> bytes:
    head = b"".join(
        b"\xff" * (number // 255) + bytes([number % 255]) for number in (kind, len(message))
    )
    return _unit(HEVC_SEI, head + message + b"\x80")


def _unit(kind: int, payload: bytes) -> bytes:
    return _START_CODE + bytes([kind << 1, 1]) + escaped(payload)
