"""Finishes an MP4 or MOV file after its muxer: the source's own boxes go in, and the header moves
to the front, so that playing can start before all of the file is there."""

import os
import struct
from collections.abc import Callable, Iterable
from typing import BinaryIO, NamedTuple

from ...cancellation import Cancellation
from ..containers.boxes import (
    Box,
    box_positions,
    boxes_in,
    header_times,
    opened_entry,
    sample_entries,
    table_in,
    tracks_by_id,
)
from ..containers.track_boxes import references
from ..containers.user_data import MetadataBox, UserData, describing

_CHUNK = 4 << 20
_MEDIA_HEADERS = (b"vmhd", b"smhd", b"gmhd", b"nmhd", b"sthd", b"hmhd")
_TRACK_HEADER_TAIL = 52  # bytes: its layer, group, volume, matrix and size
_ENABLED = 1  # in a track header's flags
_TEXT = 1  # the type of a keyed tag's value


class TrackEdit(NamedTuple):
    """A change to one track's header."""

    source_id: int
    is_off: bool  # the muxer turns the first track of each kind on
    entry_boxes: list[Box]  # for its sample description, unless that has their kind
    is_opaque: bool  # the muxer knew it under another name


class QuickTimeEdits(NamedTuple):
    """All the changes to a finished MP4 or MOV file."""

    tracks: dict[int, TrackEdit]  # by their IDs in the output
    keyed_tags: dict[str, str]  # those that have no box of their own
    user_data: UserData | None


def finish_quicktime(
    file: BinaryIO,
    edits: QuickTimeEdits,
    copy_box: Callable[[MetadataBox], Iterable[bytes]],
    cancellation: Cancellation,
) -> None:
    """`copy_box` gives the bytes of a piece of the source."""
    brand, *_, header = box_positions(file, file.seek(0, os.SEEK_END))
    movie = header.read(file)
    _edit(movie, edits)
    parts = edits.user_data.parts if edits.user_data else ()
    front = [part for part in parts if not part.is_trailer]
    shift = _shift_offsets(movie, sum(part.end - part.start for part in front))
    for end in range(header.start, brand.end, -_CHUNK):
        cancellation.check()
        start = max(end - _CHUNK, brand.end)
        file.seek(start)
        chunk = file.read(end - start)
        file.seek(start + shift)
        file.write(chunk)
    file.seek(brand.end)
    file.write(bytes(movie))
    for part in front:
        file.writelines(copy_box(part))
    file.seek(header.start + shift)
    for part in parts[len(front) :]:
        file.writelines(copy_box(part))
    file.truncate()


def _edit(movie: Box, edits: QuickTimeEdits) -> None:
    old_tracks = tracks_by_id(edits.user_data.movie) if edits.user_data else {}
    new_ids = {edit.source_id: number for number, edit in edits.tracks.items()}
    if edits.user_data:
        _carry(edits.user_data.movie, movie, headers=[(b"mvhd",)])
    for number, track in tracks_by_id(movie).items():
        if (edit := edits.tracks.get(number)) is None:
            continue
        if old := old_tracks.get(edit.source_id):
            _carry(old, track, headers=[(b"tkhd",), (b"mdia", b"mdhd")])
            _carry_references(old, track, new_ids)
            if (language := old.find(b"mdia", b"elng")) and (media := track.find(b"mdia")):
                media.children.insert(2, language)  # after the header and the handler
        if old and edit.is_opaque:
            _describe_like(old, track)
        elif edit.entry_boxes:
            _extend_entry(track, edit.entry_boxes)
        if edit.is_off and (header := track.find(b"tkhd")):
            content = bytearray(header.content)
            content[3] &= ~_ENABLED
            header.content = bytes(content)
    if edits.keyed_tags and not movie.find(b"meta"):
        movie.children.append(_keyed(edits.keyed_tags))


def _extend_entry(track: Box, added: list[Box]) -> None:
    descriptions, entries = track.find(b"mdia", b"minf", b"stbl", b"stsd"), sample_entries(track)
    assert descriptions
    for entry in entries:
        fields, boxes, ending = opened_entry(track, entry)
        last = [boxes.pop()] if boxes and not any(boxes[-1].kind) else []  # QuickTime's end mark
        for box in added:
            if _purpose(box) not in map(_purpose, boxes):
                boxes.append(box)
        entry.content = fields + b"".join(map(bytes, [*boxes, *last])) + ending
        if entry.kind == b"hvc1" and any(map(_is_dolby_profile_5, boxes)):
            entry.kind = b"dvh1"  # so that a player without Dolby Vision doesn't show wrong colours
    descriptions.content = descriptions.content[:8] + b"".join(map(bytes, entries))


def _purpose(box: Box) -> bytes:
    """Boxes with the same one mustn't come twice."""
    if box.kind in (b"colr", b"uuid"):
        return box.kind + box.content[:4]
    return b"dvcC" if box.kind in (b"dvvC", b"dvwC") else box.kind


def _is_dolby_profile_5(box: Box) -> bool:
    return box.kind == b"dvcC" and int.from_bytes(box.content[2:3]) >> 1 == 5


def _describe_like(old: Box, new: Box) -> None:
    """Keeps the muxer's tables of samples, and takes the source's word for what they are."""
    for path in ([b"mdia", b"hdlr"], [b"mdia", b"minf", b"stbl", b"stsd"]):
        if (theirs := old.find(*path)) and (ours := new.find(*path)):
            ours.content = theirs.content
    if (theirs := old.find(b"tkhd")) and (ours := new.find(b"tkhd")):
        middle, tail = ours.content[4:-_TRACK_HEADER_TAIL], theirs.content[-_TRACK_HEADER_TAIL:]
        ours.content = ours.content[:1] + theirs.content[1:4] + middle + tail
    if (theirs := old.find(b"mdia", b"minf")) and (ours := new.find(b"mdia", b"minf")):
        headers = [box for box in theirs.children if box.kind in _MEDIA_HEADERS]
        ours.children = headers + [box for box in ours.children if box.kind not in _MEDIA_HEADERS]
    new.children = [box for box in new.children if box.kind != b"tapt"]


def _carry_references(old: Box, new: Box, new_ids: dict[int, int]) -> None:
    carried = b""
    for box in references(old):
        ids = [each for (each,) in struct.iter_unpack(">I", box.content[: len(box.content) & ~3])]
        if kept := b"".join(new_ids[each].to_bytes(4) for each in ids if each in new_ids):
            carried += bytes(Box(box.kind, kept))
    if carried and (holder := new.find(b"tref")):
        written = {box.kind for box in references(new)}
        holder.content += b"".join(bytes(b) for b in boxes_in(carried)[0] if b.kind not in written)
    elif carried:
        new.children.insert(1, Box(b"tref", carried))


def _carry(old: Box, new: Box, headers: list[tuple[bytes, ...]]) -> None:
    for path in headers:
        theirs, ours = old.find(*path), new.find(*path)
        if theirs and ours:
            _copy_times(theirs, ours)
    if carried := [box for each in old.every(b"udta") for box in describing(each)]:
        kinds = {box.kind for box in carried}
        written = [box for each in new.every(b"udta") for box in each.children]
        new.children = [box for box in new.children if box.kind != b"udta"]
        kept = [box for box in written if box.kind not in kinds]
        new.children.append(Box(b"udta", children=[*carried, *kept]))
    new.children += describing(old)


def _copy_times(old: Box, new: Box) -> None:
    given, place = old.content[header_times(old)], header_times(new)
    half, width = len(given) // 2, (place.stop - place.start) // 2
    times = [int.from_bytes(given[:half]), int.from_bytes(given[half:])]
    if times[0] and max(times) < 256**width:
        stamps = b"".join(time.to_bytes(width) for time in times)
        new.content = new.content[: place.start] + stamps + new.content[place.stop :]


def _keyed(tags: dict[str, str]) -> Box:
    def encoded(text: str) -> bytes:
        return text.encode(errors="surrogateescape")

    keys = b"".join(bytes(Box(b"mdta", encoded(key))) for key in tags)
    values = [
        Box(b"data", struct.pack(">II", _TEXT, 0) + encoded(value)) for value in tags.values()
    ]
    items = [Box(number.to_bytes(4), children=[value]) for number, value in enumerate(values, 1)]
    return Box(
        b"meta",
        children=[
            Box(b"hdlr", bytes(8) + b"mdta" + bytes(14)),
            Box(b"keys", struct.pack(">II", 0, len(tags)) + keys),
            Box(b"ilst", children=items),
        ],
    )


def _shift_offsets(movie: Box, extra: int) -> int:
    """Makes the tables point past the header and `extra` bytes more. Gives how far that is."""
    holders = [track.find(b"mdia", b"minf", b"stbl") for track in movie.every(b"trak")]
    boxes = [
        box for each in holders if each for box in each.children if box.kind in (b"stco", b"co64")
    ]
    tables = [table_in(box) for box in boxes]
    # As if every table had to grow to 64 bits, since that moves the frames further still.
    furthest_shift = len(bytes(movie)) + extra + 4 * sum(map(len, tables))

    def store(shift: int) -> None:
        for box, offsets in zip(boxes, tables, strict=True):
            is_far = offsets.max(initial=0) + furthest_shift >= 1 << 32
            box.kind = b"co64" if is_far else b"stco"
            box.content = (
                box.content[:8] + (offsets + shift).astype(">u8" if is_far else ">u4").tobytes()
            )

    store(0)
    shift = len(bytes(movie)) + extra
    store(shift)
    return shift
