"""Joins segments without encoding again, and copies the other tracks once from the source."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import Error
from ..media.quirks import AnyPacket, is_quicktime, open_input
from ..media.reading.source import Source
from ..media.writing.encoding import Encoding
from ..media.writing.muxer import Muxer
from .interleaving import Interleaver
from .segment_file import read_packets
from .timeline import ContentDigest


class FinishedSegment(NamedTuple):
    """One output's encoded span, on disk."""

    path: Path
    times: list[int]  # of its packets, in the order stored
    is_kept: bool  # for resuming; any other is removed once it is joined


def join(
    source: Source,
    muxer: Muxer,
    segments: Iterable[FinishedSegment],
    encoding: Encoding,
    delay: int,
) -> str:
    """Gives the input's digest. `delay` is at least `reordering_in` the segments."""
    content = ContentDigest(source)
    tracks = Interleaver(source, content.packets(), muxer)
    tracks.write_video(_video_packets(segments, encoding, delay))
    tracks.finish()
    return str(content)


def check_frame_count(path: str, expected: int) -> None:
    with open_input(f"file:{path}", options={"skip_frame": "all"}) as joined:
        listed = joined.streams.video[0].index_entries if is_quicktime(joined) else ()
        if sum(entry.size > 0 and not entry.is_discard for entry in listed) == expected:
            return  # without reading all of it
        found = sum(p.size > 0 and not p.is_discard for p in joined.demux(video=0))
    if found != expected:
        raise Error(f"the joined video has {found} frames, and should have {expected}")


def reordering_in(segments: Iterable[FinishedSegment]) -> int:
    """The most places by which a packet is stored later than it is shown."""
    delay = 0
    for segment in segments:
        rank = {time: place for place, time in enumerate(sorted(segment.times))}
        delay = max([delay, *(place - rank[time] for place, time in enumerate(segment.times))])
    return delay


def _video_packets(
    segments: Iterable[FinishedSegment], encoding: Encoding, delay: int
) -> Iterator[AnyPacket]:
    """Their decoding times are the sorted times of showing, `delay` places later. So they rise,
    and none is after its packet's own."""
    stamps: deque[int] = deque()
    has_begun = False
    for path, times, is_kept in segments:
        ordered = sorted(times)
        if ordered and not has_begun:
            usual_length = max(round(1 / (encoding.rate * encoding.time_base)), 1)
            spacing = ordered[1] - ordered[0] if len(ordered) > 1 else usual_length
            stamps += [ordered[0] - spacing * steps for steps in range(delay, 0, -1)]
            has_begun = True
        stamps += ordered
        for packet in read_packets(path, len(times), encoding.time_base):
            packet.dts = stamps.popleft()
            yield packet
        if not is_kept:
            with contextlib.suppress(OSError):  # the folder is emptied at the end anyway
                path.unlink()
    if not has_begun:
        raise Error("the chain gives no frames")
