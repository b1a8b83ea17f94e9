"""What a Matroska file holds that FFmpeg doesn't show. Every element that isn't known to be
carried over or written anew is listed, so that an unknown kind can't vanish unnamed."""

import os
from collections.abc import Collection, Iterator
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from ..quirks import Chapter
from .ebml import (
    ADDITION,
    ADDITION_TYPE,
    CHAPTERS,
    CHECKSUM,
    CODEC_ID,
    CUES,
    INFO,
    LANGUAGE_TAG,
    TAGS,
    TRACK_ENTRY,
    TRACK_NUMBER,
    TRACKS,
    VIDEO,
    VOID,
    children_in,
    content_of,
    every,
    number_in,
    top_elements,
)

_AUDIO, _TRACK_TYPE, _SUBTITLES, _IS_ENABLED = 0xE1, 0x83, 0x11, 0xB9
_TIME_SCALE, _TAG, _SIMPLE_TAG, _BINARY_TAG = 0x2AD7B1, 0x7373, 0x67C8, 0x4485
_EDITION, _IS_DEFAULT, _IS_ORDERED, _ATOM = 0x45B9, 0x45DB, 0x45DD, 0xB6
_START, _END, _IS_HIDDEN, _IS_ON, _DISPLAY, _TITLE = 0x91, 0x92, 0x98, 0x4598, 0x80, 0x85
_CUE, _CUE_TIME, _CUE_PLACE, _CUE_TRACK, _CUE_DURATION = 0xBB, 0xB3, 0xB7, 0xF7, 0xB2
_NANOSECOND = Fraction(1, 10**9)
_KNOWN = {
    "segment": "114D9B74 1549A966 1654AE6B 1043A770 1C53BB6B 1254C367 1941A469",
    "info": "2AD7B1 4489 4461 7BA9 4D80 5741 73A4 7384",
    "track": "D7 73C5 83 B9 88 55AA 55AB 55AC 55AD 55AE 55AF 9C 6DE7 6DF8 23E383 234E7A 23314F "
    "55EE 41E4 536E 22B59C 22B59D 86 63A2 258688 AA 56AA 56BB E0 E1 6D80",
    "video": "9A 9D 53B8 53C0 B0 BA 54AA 54BB 54CC 54DD 54B0 54BA 54B2 54B3 2EB524 2383E3 "
    "55B0 7670",
    "audio": "B5 78B5 9F 6264",
    "chapter": "73C4 91 92 98 4598 80",
}
_NAMES = {
    0x3CB923: "the link to the previous file",
    0x3EB923: "the link to the next file",
    0x4444: "the family of linked files",
    _ATOM: "nested chapters",
}
# Alpha, HDR10+ and Dolby Vision, which a picture's description has.
_KNOWN_ADDITIONS = (0, 1, 4, *map(int.from_bytes, (b"dvcC", b"dvvC", b"dvwC")))


class MatroskaData(NamedTuple):
    """A Matroska file's track and chapter elements, and the names of unknown ones."""

    tracks: tuple[bytes, ...]  # each one's entry, in FFmpeg's order
    chapters: bytes
    unknown: tuple[str, ...]

    def entry(self, index: int) -> bytes:
        return self.tracks[index] if index < len(self.tracks) else b""

    def is_webvtt(self, index: int) -> bool:
        """In Matroska's own form, as mkvmerge writes it. FFmpeg knows only WebM's."""
        return every(self.entry(index), CODEC_ID) == [b"S_TEXT/WEBVTT"]

    def track_extras(self, index: int) -> dict[str, tuple[int, bytes]]:
        """By their names, the elements that only a copy into Matroska keeps."""
        extras = {}
        for kind, content in children_in(self.entry(index)):
            if kind == LANGUAGE_TAG and b"-" in content:
                extras["the region of its language"] = kind, content
            elif kind == _IS_ENABLED and not any(content):
                extras["its flag for being disabled"] = kind, content
        return extras

    def unknown_in_track(self, index: int) -> Iterator[str]:
        entry = self.entry(index)
        yield from _unknown_in(entry, "track")
        for kind, name in ((VIDEO, "video"), (_AUDIO, "audio")):
            yield from _unknown_in(b"".join(every(entry, kind)), name)
        for addition in every(entry, ADDITION):
            if (kind := number_in(addition, ADDITION_TYPE)) not in _KNOWN_ADDITIONS:
                yield f"the block additions of type 0x{kind:X}"

    def chapter_extras(self) -> list[str]:
        """What a plain list of chapters lacks."""
        editions = every(self.chapters, _EDITION)
        atoms = [atom for edition in editions for atom in every(edition, _ATOM)]
        found = {
            "further editions": len(editions) > 1,
            "the order of playing": any(number_in(each, _IS_ORDERED) for each in editions),
            "hidden chapters": not all(map(_is_shown, atoms)),
            "titles in further languages": any(every(atom, _DISPLAY)[1:] for atom in atoms),
        }
        unknown = [name for atom in atoms for name in _unknown_in(atom, "chapter")]
        return [*(name for name in found if found[name]), *dict.fromkeys(unknown)]

    def shown_chapters(self, seconds: float) -> list[Chapter]:
        """Those that a player lists at first. FFmpeg mixes the editions, and shows hidden ones."""
        edition = max(every(self.chapters, _EDITION), key=lambda each: number_in(each, _IS_DEFAULT))
        atoms = sorted(filter(_is_shown, every(edition, _ATOM)), key=lambda a: number_in(a, _START))
        starts = [*(number_in(atom, _START) for atom in atoms), round(seconds / _NANOSECOND)]
        chapters: list[Chapter] = []
        for number, atom in enumerate(atoms):
            titles = every(b"".join(every(atom, _DISPLAY)), _TITLE)
            chapters.append(
                {
                    "id": number + 1,
                    "start": starts[number],
                    "end": max(number_in(atom, _END, starts[number + 1]), starts[number]),
                    "time_base": _NANOSECOND,
                    "metadata": {"title": titles[0].decode(errors="replace")} if titles else {},
                }
            )
        return chapters


def read_matroska_data(file: BinaryIO) -> MatroskaData:
    elements = top_elements(file, file.seek(0, os.SEEK_END))
    content = {
        each.id: content_of(file, each)
        for each in elements
        if each.id in (INFO, TRACKS, CHAPTERS, TAGS)
    }
    unknown = [*_unknown([each.id for each in elements], "segment")]
    unknown += _unknown_in(content.get(INFO, b""), "info")
    tags = [tag for each in every(content.get(TAGS, b""), _TAG) for tag in every(each, _SIMPLE_TAG)]
    unknown += ["binary tags"] * any(every(tag, _BINARY_TAG) for tag in tags)
    entries = every(content.get(TRACKS, b""), TRACK_ENTRY)
    tracks = [each for each in entries if number_in(each, _TRACK_TYPE) in (1, 2, _SUBTITLES, 0x21)]
    unknown += ["tracks of logos, buttons or controls"] * (len(tracks) < len(entries))
    return MatroskaData(tuple(tracks), content.get(CHAPTERS, b""), tuple(unknown))


def start_of_subtitles_at(file: BinaryIO, time: Fraction) -> Fraction | None:
    """When the oldest subtitle began that may still be shown at that time. None unless the file's
    index lists each subtitle track with its cues' lengths."""
    elements = top_elements(file, file.seek(0, os.SEEK_END))
    content = {
        each.id: content_of(file, each) for each in elements if each.id in (INFO, TRACKS, CUES)
    }
    time_base = number_in(content.get(INFO, b""), _TIME_SCALE, 10**6) * _NANOSECOND
    cues: dict[int, list[tuple[int, int]]] = {
        number_in(entry, TRACK_NUMBER): []
        for entry in every(content.get(TRACKS, b""), TRACK_ENTRY)
        if number_in(entry, _TRACK_TYPE) == _SUBTITLES
    }
    for cue in every(content.get(CUES, b""), _CUE):
        for place in every(cue, _CUE_PLACE):
            if (track := number_in(place, _CUE_TRACK)) in cues:
                cues[track].append((number_in(cue, _CUE_TIME), number_in(place, _CUE_DURATION)))
    starts = [time]
    for listed in cues.values():
        if not listed:
            return None
        earlier = [
            (start * time_base, length * time_base)
            for start, length in listed
            if start * time_base < time
        ]
        starts += [start for start, length in earlier if start + length > time]
        starts += [start for start, length in earlier[-1:] if not length]  # it lasts until the next
    return min(starts)


def _is_shown(atom: bytes) -> bool:
    return not number_in(atom, _IS_HIDDEN) and bool(number_in(atom, _IS_ON, 1))


def _unknown_in(content: bytes, parent: str) -> Iterator[str]:
    return _unknown([kind for kind, _ in children_in(content)], parent)


def _unknown(kinds: Collection[int], parent: str) -> Iterator[str]:
    for kind in kinds:
        if kind not in (VOID, CHECKSUM) and f"{kind:X}" not in _KNOWN[parent].split():
            yield _NAMES.get(kind, f"the element 0x{kind:X}")
