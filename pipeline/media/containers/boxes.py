"""The boxes that MP4 and MOV files are made of."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

_HOLD_BOXES = {b"moov", b"trak", b"mdia", b"minf", b"stbl", b"edts", b"udta", b"moof", b"traf"}
_LONGEST_HEAD = 16
_DEEPEST = 8
_VIDEO_ENTRY_BYTES = 78  # of a sample entry, before its boxes
_SOUND_ENTRY_BYTES = {0: 28, 1: 44, 2: 64}  # by its version


class BoxPosition(NamedTuple):
    """Where a box lies in its file."""

    kind: bytes
    start: int
    content_start: int
    end: int

    def read(self, file: BinaryIO) -> "Box":
        file.seek(self.content_start)
        return Box.of(self.kind, file.read(self.end - self.content_start))


@dataclass
class Box:
    """A box of MP4 or MOV. `content` is what follows any children."""

    kind: bytes
    content: bytes = b""
    children: list["Box"] = field(default_factory=list)

    @classmethod
    def of(cls, kind: bytes, content: bytes, depth: int = 0) -> "Box":
        if kind not in _HOLD_BOXES or depth > _DEEPEST:
            return cls(kind, content)
        children, rest = boxes_in(content, depth + 1)
        return cls(kind, rest, children)

    def every(self, kind: bytes) -> list["Box"]:
        return [child for child in self.children if child.kind == kind]

    def find(self, *path: bytes) -> "Box | None":
        found = next(iter(self.every(path[0])), None)
        return found.find(*path[1:]) if found and path[1:] else found

    def __bytes__(self) -> bytes:
        body = b"".join(map(bytes, self.children)) + self.content
        return struct.pack(">I4s", 8 + len(body), self.kind) + body


def box_positions(file: BinaryIO, size: int, position: int = 0) -> Iterator[BoxPosition]:
    """Up to the first bytes that are no box. The last may run past the end of a cut file."""
    while position + 8 <= size:
        file.seek(position)
        head = file.read(_LONGEST_HEAD)
        length, kind, head_length = int.from_bytes(head[:4]), head[4:8], 8
        if length == 1:
            length, head_length = int.from_bytes(head[8:]), _LONGEST_HEAD
        elif length == 0 and kind == b"mdat":
            length = size - position
        if length < head_length:
            return
        yield BoxPosition(kind, position, position + head_length, position + length)
        position += length


def boxes_in(content: bytes, depth: int = 0) -> tuple[list[Box], bytes]:
    """The whole boxes at the start, and the bytes after them."""
    places = [
        place
        for place in box_positions(io.BytesIO(content), len(content))
        if place.end <= len(content)
    ]
    boxes = [
        Box.of(place.kind, content[place.content_start : place.end], depth) for place in places
    ]
    return boxes, content[places[-1].end :] if places else content


def boxes_in_meta(meta: Box) -> list[Box]:
    """MP4's has a version before its children, and QuickTime's has none."""
    return boxes_in(meta.content if meta.content[4:8] == b"hdlr" else meta.content[4:])[0]


def header_times(header: Box) -> slice:
    """Where a movie's, track's or medium's header has its times of creation and change."""
    return slice(4, 20 if header.content[:1] == b"\1" else 12)


def tracks_by_id(movie: Box) -> dict[int, Box]:
    tracks = {}
    for track in movie.every(b"trak"):
        if header := track.find(b"tkhd"):
            tracks[int.from_bytes(header.content[header_times(header).stop :][:4])] = track
    return tracks


def stated_count(box: Box) -> int:
    """Of the entries of a box that starts with their number."""
    return int.from_bytes(box.content[4:8])


def table_in(box: Box, columns: int = 1) -> NDArray[np.int64]:
    """The rows of a sample table that starts with their number."""
    size = 8 if box.kind == b"co64" else 4
    count = min(stated_count(box), len(box.content[8:]) // (size * columns))
    numbers = np.frombuffer(box.content[8:], f">u{size}", count * columns)
    return numbers.astype(np.int64).reshape(count, columns)


def sample_entries(track: Box) -> list[Box]:
    """What its samples are, each under its codec's four letters. Most tracks have one."""
    descriptions = track.find(b"mdia", b"minf", b"stbl", b"stsd")
    return boxes_in(descriptions.content[8:])[0] if descriptions else []


def opened_entry(track: Box, entry: Box) -> tuple[bytes, list[Box], bytes]:
    """A sample entry's fixed fields, its boxes and any bytes after those."""
    handler = track.find(b"mdia", b"hdlr")
    size = {
        b"vide": _VIDEO_ENTRY_BYTES,
        b"soun": _SOUND_ENTRY_BYTES.get(int.from_bytes(entry.content[8:10])),
    }.get(handler.content[8:12] if handler else b"") or len(entry.content)
    return entry.content[:size], *boxes_in(entry.content[size:])


def box_name(box: Box) -> str:
    detail = f" {box.content[:4].hex()}" if box.kind == b"uuid" else ""
    return f"the box '{box.kind.decode('latin-1').strip()}{detail}'"


def edit_list_end(movie: Box, track: Box) -> tuple[Fraction, Fraction] | None:
    """In seconds, with the length of the ticks in which it is stated."""
    header, edits = movie.find(b"mvhd"), track.find(b"edts", b"elst")
    scale = header and int.from_bytes(header.content[header_times(header).stop :][:4])
    if not (scale and edits) or movie.find(b"mvex"):
        return None
    size = 8 if edits.content[:1] == b"\1" else 4
    places = range(8, len(edits.content), 2 * size + 4)[: stated_count(edits)]
    ticks = sum(int.from_bytes(edits.content[place : place + size]) for place in places)
    return (Fraction(ticks, scale), Fraction(1, scale)) if ticks else None
