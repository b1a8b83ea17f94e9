"""The video's packets as an MP4 or MOV file lists them, which spares reading all of the file.

PyAV's own index lacks the times of showing, and lets go of the GIL twice for each entry. So the
tables are read here, and FFmpeg's index only has to agree at their ends."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..containers.boxes import Box, stated_count, table_in
from ..quirks import AnyPacket
from .source import Source

_SIZES_HEAD_BYTES = 12


class PacketList(NamedTuple):
    """The times and flags of the packets that are shown, in the order stored."""

    pts: NDArray[np.int64]
    dts: NDArray[np.int64]
    is_keyframe: NDArray[np.bool_]

    @classmethod
    def of(cls, packets: Iterable[AnyPacket]) -> "PacketList":
        rows = [(p.pts, p.pts if p.dts is None else p.dts, p.is_keyframe) for p in packets]
        pts, dts, is_keyframe = np.array(rows, np.int64).reshape(-1, 3).T
        return cls(pts, dts, is_keyframe == 1)


def indexed_packets(source: Source) -> PacketList | None:
    """Before anything is read. None unless the file is plain and whole."""
    entries, early = source.video.index_entries, source.early_packets(source.video)
    tables, count = _plain_tables(source), len(entries)
    if not (tables and count and count == source.video.frames):
        return None
    if not source.demuxer.damage.finds_no_corruption_unread(source.demuxer.movie_box):
        return None
    lengths, delays = (_for_each_sample(tables.find(kind), count) for kind in (b"stts", b"ctts"))
    is_keyframe = _keyframes(tables, count, source.video.codec_context.codec.intra_only)
    if lengths is None or delays is None or is_keyframe is None or _has_empty_samples(tables):
        return None
    # FFmpeg moves all the times by as much as the edit list and negative delays call for.
    elapsed = np.cumsum(lengths) - lengths
    dts = elapsed + (early[0].dts or 0)
    pts = elapsed + delays - delays[0] + (early[0].pts or 0)
    starts_alike = [(packet.pts, packet.dts) for packet in early] == list(
        zip(pts[: len(early)], dts[: len(early)], strict=True)
    )
    ends_alike = entries[-1].timestamp == dts[-1]
    is_trimmed = any(entries[int(place)].is_discard for place in (pts.argmin(), pts.argmax()))
    is_plain = starts_alike and ends_alike and not is_trimmed
    return PacketList(pts=pts, dts=dts, is_keyframe=is_keyframe) if is_plain else None


def _plain_tables(source: Source) -> Box | None:
    """None where they aren't all there is to the track, as with fragments or several edits."""
    movie, track = source.demuxer.movie_box, source.demuxer.track_box
    if not (movie and track) or movie.find(b"mvex"):
        return None
    edits = track.find(b"edts", b"elst")
    has_several_edits = edits and stated_count(edits) > 1
    return None if has_several_edits else track.find(b"mdia", b"minf", b"stbl")


def _for_each_sample(table: Box | None, count: int) -> NDArray[np.int64] | None:
    """From a table of runs, whose values may be negative."""
    if table is None:
        return np.zeros(count, np.int64)
    runs, values = table_in(table, 2).T
    signed = values.astype(np.int32).astype(np.int64)
    return np.repeat(signed, runs) if runs.sum() == count else None


def _keyframes(tables: Box, count: int, is_intra_only: bool) -> NDArray[np.bool_] | None:
    """QuickTime lists those of open GOPs apart. No table should mean that all are keyframes, but
    some writers just leave it out."""
    listed = [table_in(box)[:, 0] for kind in (b"stss", b"stps") for box in tables.every(kind)]
    if not listed:
        return np.ones(count, np.bool_) if is_intra_only else None
    numbers = np.concatenate(listed)
    is_grouped = any(box.content[4:8] == b"rap " for box in tables.every(b"sbgp"))
    if is_grouped or not len(numbers) or numbers.min() < 1:
        return None
    is_keyframe = np.zeros(count, np.bool_)
    is_keyframe[numbers[numbers <= count] - 1] = True
    return is_keyframe


def _has_empty_samples(tables: Box) -> bool:
    """Or sizes in a form that we don't read."""
    if (sizes := tables.find(b"stsz")) is None:
        return True
    listed = sizes.content[_SIZES_HEAD_BYTES:]  # none, if all are of one size
    return not np.frombuffer(listed, np.uint32, len(listed) // 4).all()
