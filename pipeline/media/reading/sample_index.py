"""The video's packets as an MP4 or MOV file lists them, which spares reading all of the file."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..boxes import table_in
from ..quirks import is_quicktime
from .source import Source


class PacketList(NamedTuple):
    """Of the packets that are shown, in the order stored."""

    pts: NDArray[np.int64]
    dts: NDArray[np.int64]
    is_keyframe: NDArray[np.bool_]


def indexed_packets(source: Source) -> PacketList | None:
    """Before anything is read. None unless the file is plain and whole."""
    if not (is_quicktime(source.container) and source.has_a_sound_index()):
        return None
    entries = list(source.video.index_entries)
    if (delays := _delays_to_showing(source, len(entries))) is None:
        return None
    rows = [(each.timestamp, each.size, each.is_keyframe, each.is_discard) for each in entries]
    dts, sizes, is_keyframe, is_hidden = np.array(rows, np.int64).T
    # FFmpeg moves all the times by as much as the edit list and negative delays call for.
    early = source.early_packets(source.video)
    pts = dts + delays - (dts[0] + delays[0]) + (early[0].pts or 0)
    stated = list(zip(pts[: len(early)], dts[: len(early)], strict=True))
    if not sizes.all() or stated != [(packet.pts, packet.dts) for packet in early]:
        return None
    is_shown = is_hidden == 0
    return PacketList(pts=pts[is_shown], dts=dts[is_shown], is_keyframe=is_keyframe[is_shown] == 1)


def _delays_to_showing(source: Source, count: int) -> NDArray[np.int64] | None:
    """PyAV's index has only decoding times. None where it isn't the track's own list, as with
    fragments or several edits."""
    movie, track = source.movie_box, source.track_box
    if not (movie and track and count) or movie.find(b"mvex") or count != source.video.frames:
        return None
    edits = track.find(b"edts", b"elst")
    if edits and int.from_bytes(edits.content[4:8]) > 1:
        return None
    if (table := track.find(b"mdia", b"minf", b"stbl", b"ctts")) is None:
        return np.zeros(count, np.int64)
    lengths, delays = table_in(table, 2).T
    signed = delays.astype(np.int32).astype(np.int64)
    return np.repeat(signed, lengths) if lengths.sum() == count else None
