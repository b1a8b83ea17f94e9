"""Walks a file's own structure for holes. Demuxers step over those, and say so only in FFmpeg's
log, which all of a program's threads share."""

import math
import os
from typing import BinaryIO, NamedTuple

from ..pipes import is_pipe

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_SIMPLE_BLOCK = 0xA3
# A cluster's time, place, previous size, silent tracks and blocks; and padding and checksums.
_IN_A_CLUSTER = {0xE7, 0xA7, 0xAB, 0x5854, _SIMPLE_BLOCK, 0xA0, 0xAF, 0xEC, 0xBF}
_LEAST_TOP_LEVEL_ID = 0x10000000
_LONGEST_HEAD = 12  # of an element: its ID and its size
_FLV_TAGS = (8, 9, 15, 18)
_CHUNK = 1 << 20


class Flaws(NamedTuple):
    holes: list[int]  # where each starts, in bytes
    is_cut_short: bool = False


def flaws_in(name: str, demuxer: str) -> Flaws:
    walk = {"matroska,webm": _walk_matroska, "flv": _walk_flv}.get(demuxer)
    if walk is None or is_pipe(name):
        return Flaws([])
    with open(name, "rb") as file:
        return walk(file, os.fstat(file.fileno()).st_size)


class Element(NamedTuple):
    id: int
    start: int  # of its content
    end: int | None  # a live stream's segment and clusters have no stated size


def element_at(file: BinaryIO, position: int) -> Element | None:
    """None where the bytes are no EBML element."""
    file.seek(position)
    head = file.read(_LONGEST_HEAD).ljust(_LONGEST_HEAD, b"\x80")
    id_length = 9 - head[0].bit_length()
    if id_length > 4 or not head[id_length]:
        return None
    size_length = 9 - head[id_length].bit_length()
    all_ones = (1 << 7 * size_length) - 1
    size = int.from_bytes(head[id_length : id_length + size_length]) & all_ones
    start = position + id_length + size_length
    return Element(
        int.from_bytes(head[:id_length]), start, None if size == all_ones else start + size
    )


def _walk_matroska(file: BinaryIO, size: int) -> Flaws:
    header = element_at(file, 0)
    segment = element_at(file, header.end) if header and header.end else None
    if segment is None or segment.id != _SEGMENT:
        return Flaws([])
    holes, position, end = [], segment.start, min(segment.end or size, size)
    cluster_end = 0.0
    while position < end:
        element = element_at(file, position)
        if element and element.id == _CLUSTER:
            position, cluster_end = element.start, element.end or math.inf
            continue
        if element and element.id >= _LEAST_TOP_LEVEL_ID and cluster_end == math.inf:
            cluster_end = position
        if element and element.end and _belongs(element, position, cluster_end):
            position = element.end
            continue
        following = _find(file, _CLUSTER.to_bytes(4), position + 1)
        # After the last cluster lie only the index and tags, and playing needs neither.
        if following is not None or position < cluster_end:
            holes.append(position)
        position, cluster_end = following or end, 0
    return Flaws(
        holes, is_cut_short=max(position, segment.end or 0) > size or size < cluster_end < math.inf
    )


def _belongs(element: Element, position: int, cluster_end: float) -> bool:
    if position < cluster_end:
        return element.id in _IN_A_CLUSTER and (element.end or 0) <= cluster_end
    return element.id >= _LEAST_TOP_LEVEL_ID or element.id in (0xEC, 0xBF)


def _find(file: BinaryIO, wanted: bytes, position: int) -> int | None:
    while True:
        file.seek(position)
        chunk = file.read(_CHUNK)
        if (place := chunk.find(wanted)) >= 0:
            return position + place
        if len(chunk) < _CHUNK:
            return None
        position += _CHUNK - len(wanted)


def _walk_flv(file: BinaryIO, size: int) -> Flaws:
    """Up to the first hole, since nothing marks where the tags go on."""
    position = int.from_bytes(file.read(9)[5:]) + 4
    while position + 11 <= size:
        file.seek(position)
        head = file.read(11)
        if head.startswith(b"FLV"):  # another recording was appended
            position += 13
        elif head[0] & 31 not in _FLV_TAGS or any(head[8:]):
            return Flaws([position])
        else:
            position += 11 + int.from_bytes(head[1:4]) + 4
    return Flaws([], is_cut_short=position - 4 > size)
