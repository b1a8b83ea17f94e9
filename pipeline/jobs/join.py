"""Joins segments without encoding again, and copies the other tracks once from the source."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

from ..errors import Error
from ..media.quirks import AnyPacket, fraction, is_quicktime, open_input
from ..media.reading.source import Source
from ..media.writing.writer import Writer
from .cuts import ContentDigest
from .segment_file import read_packets


def join(
    source: Source, writer: Writer, segments: Sequence[tuple[Path, list[int]]], tick: Fraction
) -> str:
    """Each segment comes with its packets' times, in the order stored. Gives the input's digest."""
    content = ContentDigest(source)
    video = _video_packets(segments, tick)
    upcoming = next(video, None)
    ticks_in_the_sources = float(fraction(source.video.time_base) / tick)
    for packet in content.packets():
        if packet.stream_index != source.video.index:
            writer.carry(packet)
            continue
        # Each new packet goes in where the old ones reach its time, to keep the interleaving.
        reached = (packet.dts or packet.pts or 0) * ticks_in_the_sources
        while upcoming is not None and (upcoming.dts or 0) <= reached:
            writer.write_video([upcoming])
            upcoming = next(video, None)
    writer.write_video([] if upcoming is None else [upcoming])
    writer.write_video(video)
    return str(content)


def check_frame_count(path: str, expected: int) -> None:
    with open_input(f"file:{path}", options={"skip_frame": "all"}) as joined:
        listed = joined.streams.video[0].index_entries if is_quicktime(joined) else ()
        if sum(entry.size > 0 and not entry.is_discard for entry in listed) == expected:
            return  # without reading all of it
        found = sum(p.size > 0 and not p.is_discard for p in joined.demux(video=0))
    if found != expected:
        raise Error(f"the joined video has {found} frames, and should have {expected}")


def decoding_times(times: Sequence[int]) -> list[int]:
    """Times that rise, and are never after a packet's own: the sorted ones, delayed enough."""
    ordered = sorted(times)
    if not ordered:
        raise Error("the chain gives no frames")
    rank = {time: place for place, time in enumerate(ordered)}
    delay = max(place - rank[time] for place, time in enumerate(times))
    spacing = ordered[1] - ordered[0] if delay else 0
    lead_in = [ordered[0] - spacing * steps for steps in range(delay, 0, -1)]
    return (lead_in + ordered)[: len(times)]


def _video_packets(
    segments: Sequence[tuple[Path, list[int]]], tick: Fraction
) -> Iterator[AnyPacket]:
    stamps = iter(decoding_times([time for _, times in segments for time in times]))
    for path, times in segments:
        for packet in read_packets(path, len(times), tick):
            packet.dts = next(stamps)
            yield packet
