"""Holes in the headers and tables of MP4 and MOV. Those in the frames show when they are
decoded."""

from typing import BinaryIO

from .boxes import Box, box_positions, table_in, tracks_by_id
from .corruption import Corruption, Seen, find_bytes


def check(file: BinaryIO, seen: Seen) -> Corruption:
    places = list(box_positions(file, seen.size))
    whole = [place for place in places if place.end <= seen.size]
    if (header := next((place for place in whole if place.kind == b"moov"), None)) is None:
        return Corruption()
    movie = seen.movie or header.read(file)
    if movie.find(b"cmov"):  # a compressed header
        return Corruption()
    holes = [
        place.start for place in whole if place.kind == b"moof" and _has_gaps(place.read(file))
    ]
    is_fragmented = movie.find(b"mvex") is not None
    if is_fragmented and any(
        find_bytes(file, kind, whole[-1].end + 8) for kind in (b"moof", b"mfra")
    ):
        holes.append(whole[-1].end)
    tracks = tracks_by_id(movie)
    return Corruption(
        holes=holes,
        broken_tracks=[number for number, track in tracks.items() if _is_broken(track)],
        has_broken_header=len(tracks) < len(movie.every(b"trak")) or _hides_a_track(movie),
    )


def _has_gaps(fragment: Box) -> bool:
    parts = fragment.every(b"traf")
    return bool(fragment.content) or any(part.content or not part.find(b"tfhd") for part in parts)


def _hides_a_track(movie: Box) -> bool:
    """Where a track's own name or size is overwritten, its tables are still there."""
    unknown_names = [
        box.content
        for box in movie.children
        if box.kind not in (b"free", b"skip", b"uuid", b"meta")
    ]
    return any(b"stsz" in content for content in (movie.content, *unknown_names))


def _is_broken(track: Box) -> bool:
    if (tables := track.find(b"mdia", b"minf", b"stbl")) is None:
        return True
    times, chunks = tables.find(b"stts"), tables.find(b"stsc")
    sizes = tables.find(b"stsz") or tables.find(b"stz2")
    offsets = tables.find(b"stco") or tables.find(b"co64")
    if not (times and chunks and sizes and offsets):
        # A track with no samples needs no tables.
        return bool(tables.content) or any(
            any(each.content[4:12]) for each in (times, chunks, sizes, offsets) if each
        )
    count = int.from_bytes(sizes.content[8:12])
    if not count:
        return bool(table_in(times, 2)[:, 0].any())
    runs = table_in(chunks, 3)
    if not (len(runs) and runs[:, 0].all() and table_in(offsets).all()):
        return True
    # Writers miscount by a sample or two, but have no use for a run of none.
    lengths = [table_in(table, 2)[:, 0] for table in (times, *tables.every(b"ctts"))]
    return any(not run.all() and run.sum() < count - 2 for run in lengths)
