"""Holes in FLV."""

from typing import BinaryIO

from .corruption import Corruption, Seen

_FLV_TAGS = (8, 9, 15, 18)


def check(file: BinaryIO, seen: Seen) -> Corruption:
    """Up to the first hole, since nothing marks where the tags go on."""
    position = int.from_bytes(file.read(9)[5:]) + 4
    while position + 11 <= seen.size:
        file.seek(position)
        head = file.read(11)
        if head.startswith(b"FLV"):  # another recording was appended
            position += 13
        elif head[0] & 31 not in _FLV_TAGS or any(head[8:]):
            return Corruption(holes=[position])
        else:
            position += 11 + int.from_bytes(head[1:4]) + 4
    return Corruption(is_cut_short=position - 4 > seen.size)
