"""Holes in MPEG-TS: packets that are overwritten, and gaps in each track's counter."""

import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from .corruption import Corruption, Seen

_SYNC = 0x47
_LEAD_BY_SIZE = {188: 0, 192: 4, 204: 0}  # M2TS puts a time before each packet
_PACKETS_AT_ONCE = 20_000
_PACKETS_TO_LOCK_ON = 5
_SEARCH_BYTES = 1 << 16
_SECTOR = 2048


def check(file: BinaryIO, seen: Seen) -> Corruption:
    grids = [
        (start, size) for size in _LEAD_BY_SIZE if (start := _lock_on(file, 0, size)) is not None
    ]
    if not grids:
        return Corruption()
    position, size = min(grids)
    lead = _LEAD_BY_SIZE[size]
    # Bytes that were overwritten leave the packets' grid as it was. Padding and tags don't.
    holes = [0] if position > lead and (position - lead) % size == 0 else []
    counters = _Counters(seen.track_ids)
    while position + size - lead <= seen.size:
        packets = _whole_packets(file, position, size)
        counters.follow(packets, position + size * np.arange(len(packets)))
        position += packets.size
        if len(packets):
            continue
        following = _lock_on(file, position, size, until=seen.size)
        is_on_the_grid = ((following or seen.size + lead) - position) % size == 0
        is_padding = following is None and seen.size % _SECTOR == 0
        if is_on_the_grid and not is_padding:
            holes.append(position)
        position = following or seen.size
    return Corruption(holes=holes, skips=sorted(counters.skips), has_restarts=counters.has_restarts)


def _whole_packets(file: BinaryIO, position: int, size: int) -> NDArray[np.uint8]:
    """Up to the first that is none, each from its first byte to the next one's."""
    file.seek(position)
    content = file.read(size * _PACKETS_AT_ONCE) + bytes(_LEAD_BY_SIZE[size])
    packets = np.frombuffer(content, np.uint8, len(content) // size * size).reshape(-1, size)
    broken = np.flatnonzero(packets[:, 0] != _SYNC)
    return packets[: broken[0]] if len(broken) else packets


def _lock_on(file: BinaryIO, position: int, size: int, until: int = _SEARCH_BYTES) -> int | None:
    """Where several packets in a row start."""
    pattern = re.compile(rb"(?:\x47.{%d}){%d}" % (size - 1, _PACKETS_TO_LOCK_ON), re.DOTALL)
    for start in range(position, until, _SEARCH_BYTES):
        file.seek(start)
        if found := pattern.search(file.read(_SEARCH_BYTES + size * _PACKETS_TO_LOCK_ON)):
            return start + found.start()
    return None


class _Counters:
    """Follows each track's continuity counter."""

    def __init__(self, track_ids: Sequence[int]) -> None:
        self.skips: list[int] = []
        self.has_restarts = False
        self._latest: dict[int, int | None] = dict.fromkeys(track_ids)

    def follow(self, packets: NDArray[np.uint8], positions: NDArray[np.int64]) -> None:
        heads = packets[:, :6].astype(np.int32)
        ids = (heads[:, 1] & 0x1F) << 8 | heads[:, 2]
        has_payload = heads[:, 3] & 0x10 != 0
        has_flags = (heads[:, 3] & 0x20 != 0) & (heads[:, 4] > 0)
        is_announced = has_flags & (heads[:, 5] & 0x80 != 0)
        # Files that were written one by one, and then joined, each count from zero.
        is_restart = (heads[:, 3] & 15 == 0) & (heads[:, 1] & 0x40 != 0)
        for track, latest in self._latest.items():
            rows = np.flatnonzero((ids == track) & (has_payload | is_announced))
            if not len(rows):
                continue
            counts = heads[rows, 3] & 15
            steps = np.diff(counts, prepend=counts[0] if latest is None else latest) % 16
            jumps = rows[(steps > 1) & ~is_announced[rows]]  # a packet may be sent twice
            self.skips += positions[jumps[~is_restart[jumps]]].tolist()
            self.has_restarts |= bool(is_restart[jumps].any())
            self._latest[track] = int(counts[-1])
