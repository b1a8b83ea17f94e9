"""Holes in Matroska and WebM."""

import array
import math
from typing import BinaryIO

from .corruption import Corruption, Seen, find_bytes
from .ebml import (
    CHECKSUM,
    CLUSTER,
    TRACK_ENTRY,
    TRACK_NUMBER,
    VOID,
    Element,
    children_in,
    content_of,
    element_at,
    is_whole,
    segment_of,
    tracks_of,
)

_SIMPLE_BLOCK, _BLOCK_GROUP, _BLOCK = 0xA3, 0xA0, 0xA1
# A cluster's time, place, previous size, silent tracks and blocks.
_IN_A_CLUSTER = {0xE7, 0xA7, 0xAB, 0x5854, _SIMPLE_BLOCK, _BLOCK_GROUP, 0xAF, VOID, CHECKSUM}
_LEAST_TOP_LEVEL_ID = 0x10000000
_BLOCK_HEAD = 4  # bytes: its track, its time and its flags


def check(file: BinaryIO, seen: Seen) -> Corruption:
    if (segment := segment_of(file)) is None:
        return Corruption()
    size, blocks = seen.size, _Blocks(file, seen.size)
    holes, position, end = [], segment.start, min(segment.end or size, size)
    cluster_end = 0.0
    while position < end:
        element = element_at(file, position)
        if element and element.id == CLUSTER and 0 < (element.end or 0) <= seen.first_position:
            position, cluster_end = element.end or 0, 0
            continue
        if element and element.id == CLUSTER:
            position, cluster_end = element.start, element.end or math.inf
            continue
        if element and element.id >= _LEAST_TOP_LEVEL_ID and cluster_end == math.inf:
            cluster_end = position
        if element and element.end and _belongs(element, position, cluster_end):
            if element.end <= size and not blocks.add(element):
                holes.append(position)
            position = element.end
            continue
        following = find_bytes(file, CLUSTER.to_bytes(4), position + 1)
        is_inside = following is not None or position < max(cluster_end, seen.last_position)
        # Recorders leave zeros after the last cluster, but then nothing else.
        if is_inside or (segment.end == end and _has_content(file, position, end)):
            holes.append(position)
        position, cluster_end = following or end, 0
    is_cut_short = max(position, segment.end or 0) > size or size < cluster_end < math.inf
    return Corruption(
        holes=sorted([*holes, *blocks.unread(seen)]),
        is_cut_short=is_cut_short,
        has_broken_header=blocks.has_broken_header,
    )


def _belongs(element: Element, position: int, cluster_end: float) -> bool:
    if position < cluster_end:
        return element.id in _IN_A_CLUSTER and (element.end or 0) <= cluster_end
    return element.id >= _LEAST_TOP_LEVEL_ID or element.id in (VOID, CHECKSUM)


def _has_content(file: BinaryIO, start: int, end: int) -> bool:
    file.seek(max(start, end - 4096))
    return any(file.read(end - file.tell()))


class _Blocks:
    """Checks the blocks of Matroska's clusters. After one bad block, the demuxer skips the rest of
    its cluster, whole though that is."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        tracks = tracks_of(file, size)
        entries = children_in(content_of(file, tracks)) if tracks else []
        numbers = [
            dict(children_in(entry)).get(TRACK_NUMBER)
            for kind, entry in entries
            if kind == TRACK_ENTRY
        ]
        self.has_broken_header = tracks is not None and not all(
            is_whole(content)
            for content in (
                content_of(file, tracks),
                *(entry for kind, entry in entries if kind == TRACK_ENTRY),
            )
        )
        self._positions = {int.from_bytes(number): array.array("q") for number in numbers if number}

    def add(self, element: Element) -> bool:
        """False for a block that belongs to no track."""
        block = element_at(self._file, element.start) if element.id == _BLOCK_GROUP else element
        if block is None or block.id not in (_SIMPLE_BLOCK, _BLOCK) or not self._positions:
            return block is not None
        self._file.seek(block.start)
        first_byte = int.from_bytes(self._file.read(1))
        if first_byte < 0x80:  # a number of several bytes
            return first_byte != 0
        if (positions := self._positions.get(first_byte & 0x7F)) is None:
            return False
        if (block.end or 0) - block.start > _BLOCK_HEAD:
            positions.append(block.start)
        return True

    def unread(self, seen: Seen) -> set[int]:
        """The video's blocks that gave no packet."""
        for positions in self._positions.values():
            is_video = seen.video_positions and seen.video_positions[0] in positions
            if is_video and len(positions) > len(seen.video_positions):
                return set(positions) - set(seen.video_positions)
        return set()
