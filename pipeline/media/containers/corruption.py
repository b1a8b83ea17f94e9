"""What a check of a file's structure is told, and what it finds."""

from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from .boxes import Box

_CHUNK = 1 << 20


class Seen(NamedTuple):
    """What the demuxer made of the file."""

    size: int
    track_count: int
    track_ids: Sequence[int]  # of sound and pictures
    video_positions: Sequence[int]  # of its packets; empty if some were skipped on purpose
    last_position: int  # of any packet, read or listed in an index
    first_position: int = 0  # what lies before it was skipped on purpose
    movie: Box | None = None  # the header of MP4 or MOV, if that has been read already


class Corruption(NamedTuple):
    """The damage in a file's structure. Places are in bytes."""

    holes: Sequence[int] = ()
    is_cut_short: bool = False
    # Where packets' counters jump. Two sound recordings that were joined do that too.
    skips: Sequence[int] = ()
    has_restarts: bool = False
    broken_tracks: Sequence[int] = ()  # by ID
    has_broken_header: bool = False


def find_bytes(file: BinaryIO, wanted: bytes, position: int) -> int | None:
    while True:
        file.seek(position)
        chunk = file.read(_CHUNK)
        if (place := chunk.find(wanted)) >= 0:
            return position + place
        if len(chunk) < _CHUNK:
            return None
        position += _CHUNK - len(wanted)
