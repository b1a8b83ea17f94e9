"""Which frames a file has, and where decoding can start."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..av_frames import checksum
from ..quirks import AnyPacket, codec_name, is_quicktime
from .pending_packets import shows_a_picture
from .sample_index import PacketList, indexed_packets
from .source import Source
from .timing import has_frame_times

_DEEPEST_REORDERING = 17


class Start(NamedTuple):
    frame: int
    pts: int  # of its keyframe
    place: int  # where to seek to: a decoding time, or in a counted table the packet's number


FROM_THE_TOP = Start(frame=0, pts=0, place=0)


class FrameTable(NamedTuple):
    """With checksums it was counted by decoding, because its packets don't tell its frames."""

    pts: Sequence[int]
    starts: Sequence[Start]
    checksums: Sequence[int] = ()

    def start_before(self, frame: int) -> int:
        """Its place among the starts."""
        return bisect.bisect_right(self.starts, frame, key=lambda start: start.frame) - 1


def indexed_table(source: Source) -> FrameTable | None:
    """From the file's index, if it has a full one. It reads no packet."""
    packets = indexed_packets(source) if _has_a_frame_in_each_packet(source) else None
    return _table_of(packets, source) if packets else None


def listed_table(source: Source) -> FrameTable | None:
    """From the packets alone, if they can be trusted."""
    codec, context = codec_name(source.video), source.video.codec_context
    may_have_field_packets = (
        codec == "h264"
        and source.properties.picture.first_field
        and not is_quicktime(source.container)
    )
    if may_have_field_packets or not has_frame_times(source.video):
        return None
    is_plain, rows = _has_a_frame_in_each_packet(source), []
    for packet in source.packets():
        if packet.stream_index != source.video.index or packet.is_discard:
            continue
        if packet.pts is None or not (
            is_plain or shows_a_picture(bytes(packet), codec, context.extradata)
        ):
            return None
        dts = packet.pts if packet.dts is None else packet.dts
        rows.append((packet.pts, dts, packet.is_keyframe))
    if source.timestamps.jumps or not rows:
        return None
    times, decoding_times, is_keyframe = np.array(rows, np.int64).T
    return _table_of(PacketList(times, decoding_times, is_keyframe == 1), source)


def _has_a_frame_in_each_packet(source: Source) -> bool:
    is_intra_only: bool = source.video.codec_context.codec.intra_only
    return is_intra_only or codec_name(source.video) in ("h264", "hevc", "av1")


def _table_of(packets: PacketList, source: Source) -> FrameTable | None:
    """None unless the times are those of an orderly stream."""
    can_be_decoded = packets.pts >= source.first_pts
    stored = packets.pts[can_be_decoded]
    order = np.argsort(stored)
    times = stored[order]
    reordering = _DEEPEST_REORDERING if source.video.codec_context.has_b_frames else 0
    is_orderly = np.all(np.abs(order - np.arange(len(order))) <= reordering) and np.all(
        np.diff(times) > 0
    )
    if not (is_orderly and len(times) and times[0] == source.first_pts):
        return None
    is_start = packets.is_keyframe & can_be_decoded
    pts, places = packets.pts[is_start], packets.dts[is_start]
    frames = np.searchsorted(times, pts)
    starts = sorted(map(Start, frames.tolist(), pts.tolist(), places.tolist()))
    return FrameTable(
        pts=times.tolist(),
        starts=starts if starts and not starts[0].frame else [FROM_THE_TOP, *starts],
    )


def counted_table(source: Source) -> FrameTable:
    """Decodes all of it."""
    numbers, key_packets = itertools.count(), []

    def see(packet: AnyPacket) -> None:
        if packet.stream_index == source.video.index:
            number = next(numbers)
            key_packets.extend([number] * (packet.is_keyframe and not packet.is_discard))

    times, checksums, key_frames = [], [], []
    for index, frame in enumerate(source.frames(see=see)):
        times.append(frame.pts or 0)
        checksums.append(checksum(frame))
        key_frames.extend([index] * frame.key_frame)
    pairs = zip(key_frames, key_packets, strict=True) if len(key_frames) == len(key_packets) else ()
    starts = [Start(frame, times[frame], packet) for frame, packet in pairs if frame]
    return FrameTable(pts=times, starts=[FROM_THE_TOP, *starts], checksums=checksums)
