"""The elements that Matroska and WebM files are made of."""

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

SEGMENT, CLUSTER, TRACKS = 0x18538067, 0x1F43B675, 0x1654AE6B
TRACK_ENTRY, TRACK_NUMBER, VIDEO = 0xAE, 0xD7, 0xE0
VOID, CHECKSUM = 0xEC, 0xBF
SEEK_HEAD, INFO, CHAPTERS, CUES, TAGS = 0x114D9B74, 0x1549A966, 0x1043A770, 0x1C53BB6B, 0x1254C367
CODEC_ID, CODEC_PRIVATE, LANGUAGE_TAG = 0x86, 0x63A2, 0x22B59D
ADDITION, ADDITION_TYPE, ADDITION_DATA = 0x41E4, 0x41E7, 0x41ED
_SEEK, _SEEK_POSITION = 0x4DBB, 0x53AC
_LONGEST_HEAD = 12  # of an element: its ID and its size


class Element(NamedTuple):
    """Where a Matroska element's content lies."""

    id: int
    start: int  # of its content
    end: int | None  # a live stream's segment and clusters have no stated size


def element_at(file: BinaryIO, position: int) -> Element | None:
    """None where the bytes are no EBML element."""
    file.seek(position)
    head = file.read(_LONGEST_HEAD).ljust(_LONGEST_HEAD, b"\x80")
    id_length = 9 - head[0].bit_length()
    if id_length > 4 or not head[id_length]:
        return None
    size_length = 9 - head[id_length].bit_length()
    all_ones = (1 << 7 * size_length) - 1
    size = int.from_bytes(head[id_length : id_length + size_length]) & all_ones
    start = position + id_length + size_length
    return Element(
        int.from_bytes(head[:id_length]), start, None if size == all_ones else start + size
    )


def segment_of(file: BinaryIO) -> Element | None:
    header = element_at(file, 0)
    segment = element_at(file, header.end) if header and header.end else None
    return segment if segment and segment.id == SEGMENT else None


def header_elements(file: BinaryIO, size: int) -> Iterator[Element]:
    """The segment's children before the first cluster."""
    segment = segment_of(file)
    position = segment.start if segment else size
    while position < size and (element := element_at(file, position)):
        if element.end is None or element.end > size or element.id == CLUSTER:
            return
        yield element
        position = element.end


def tracks_of(file: BinaryIO, size: int) -> Element | None:
    """The list of tracks, if it comes before the first cluster."""
    return next((each for each in header_elements(file, size) if each.id == TRACKS), None)


def top_elements(file: BinaryIO, size: int) -> list[Element]:
    """The segment's children but for its clusters, as far as its header leads to them."""
    segment, found = segment_of(file), list(header_elements(file, size))
    for element in found:  # which grows
        for seek in every(content_of(file, element), _SEEK) if element.id == SEEK_HEAD else []:
            place = (segment.start if segment else 0) + number_in(seek, _SEEK_POSITION)
            other = element_at(file, place) if place < size else None
            fits = other and other.end and other.end <= size
            if other and fits and other.id != CLUSTER and other not in found:
                found.append(other)
    return found


def content_of(file: BinaryIO, element: Element) -> bytes:
    file.seek(element.start)
    return file.read((element.end or element.start) - element.start)


def children_in(content: bytes) -> list[tuple[int, bytes]]:
    """Each one's ID and content."""
    file, position, children = io.BytesIO(content), 0, []
    while position < len(content) and (element := element_at(file, position)) and element.end:
        children.append((element.id, content[element.start : element.end]))
        position = element.end
    return children


def every(content: bytes, element_id: int) -> list[bytes]:
    return [child for kind, child in children_in(content) if kind == element_id]


def number_in(content: bytes, element_id: int, default: int = 0) -> int:
    return next(map(int.from_bytes, every(content, element_id)), default)


def is_whole(content: bytes) -> bool:
    """Whether it is made of elements from end to end."""
    file, position = io.BytesIO(content), 0
    while position < len(content) and (element := element_at(file, position)) and element.end:
        position = element.end
    return position == len(content)


def packed(element_id: int, content: bytes, size_length: int = 0) -> bytes:
    """By default its size takes as few bytes as can be."""
    size_length = size_length or (len(content) + 1).bit_length() // 7 + 1
    size = (len(content) | 1 << 7 * size_length).to_bytes(size_length)
    return element_id.to_bytes((element_id.bit_length() + 7) // 8) + size + content
