"""Holes in AVI."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from .corruption import Corruption, Seen

_CHUNK_NAME = re.compile(rb"[0-9A-Za-z_ ]{4}")
_DATA_NAME = re.compile(rb"\d\d[a-z]{2}|ix\d\d|idx1|LIST|RIFF|JUNK")
_HEAD = 8
_LIST_HEAD = 12
_PLACE_OF_TRACK_COUNT = 56


def check(file: BinaryIO, seen: Seen) -> Corruption:
    """Up to the first hole. Bytes after the last known packet are no concern."""
    position = next((start for name, start in top_chunks(file, seen.size) if name == b"movi"), 0)
    file.seek(_PLACE_OF_TRACK_COUNT)
    if not position or int.from_bytes(file.read(4), "little") > seen.track_count:
        return Corruption(has_broken_header=True)
    while position <= seen.last_position and position + _HEAD <= seen.size:
        file.seek(position)
        head = file.read(_HEAD + 1)
        # A chunk of odd size is followed by a spare byte, which some writers leave out.
        if position % 2 and _DATA_NAME.match(head, 1):
            position += 1
        elif not _CHUNK_NAME.match(head):
            return Corruption(holes=[position])
        elif head.startswith((b"LIST", b"RIFF")):
            position += _LIST_HEAD
        else:
            position += _HEAD + int.from_bytes(head[4:_HEAD], "little")
    return Corruption()


def top_chunks(file: BinaryIO, size: int) -> Iterator[tuple[bytes, int]]:
    """Each one's name, which for a list is the list's own, and where its content starts."""
    position = _LIST_HEAD
    while position + _HEAD <= size:
        file.seek(position)
        head = file.read(_LIST_HEAD)
        if not _CHUNK_NAME.match(head):
            return
        is_list = head.startswith(b"LIST")
        yield (head[_HEAD:], position + _LIST_HEAD) if is_list else (head[:4], position + _HEAD)
        length = int.from_bytes(head[4:_HEAD], "little")
        position += _HEAD + length + length % 2
