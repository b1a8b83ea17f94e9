"""Dolby Vision's unit for one frame, its RPU, of which only the active area is ever changed."""

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import TypeAlias

from ...picture.description import Picture
from ...picture.extras import Margins
from ...picture.tags import HLG, PQ
from .bits import BitReader, aligned, bytes_of, golomb_bits, mpeg_crc

_ACTIVE_AREA = 5  # the level of that block
_MARGIN_BITS = 13
_FIXED_DISPLAY_BITS = (
    9 * 16 + 3 * 32 + 9 * 16 + 80 + 11 + 34
)  # two matrices, the signal's form, and the source display
_ENDING_BITS = 40  # a checksum, and the end mark
# Each level's most pixels a second, as a width, a height and a rate.
_LEVELS = [
    (1280, 720, 24),
    (1280, 720, 30),
    (1920, 1080, 24),
    (1920, 1080, 30),
    (1920, 1080, 60),
    (3840, 2160, 24),
    (3840, 2160, 30),
    (3840, 2160, 48),
    (3840, 2160, 60),
    (3840, 2160, 120),
    (3840, 2160, 120),
    (7680, 4320, 60),
    (7680, 4320, 120),
]

Block: TypeAlias = tuple[int, str]  # its level, and its bits


def configuration_record(profile: int, picture: Picture, rate: Fraction) -> tuple[bytes, bytes]:
    """The name and content of what a container says of the stream."""
    pixels = picture.width * picture.height * rate
    level = 1 + min(sum(pixels > math.prod(limit) for limit in _LEVELS), len(_LEVELS) - 1)
    fallback = 0 if profile == 5 else {PQ: 1, HLG: 4}.get(picture.transfer, 2)
    has_metadata_and_one_layer = 0b101
    content = struct.pack(
        ">BBHB", 1, 0, profile << 9 | level << 3 | has_metadata_and_one_layer, fallback << 4
    )
    return b"dvcC" if profile <= 7 else b"dvvC", content.ljust(24, b"\0")


def with_active_area(rpu: bytes, change: Callable[[Margins], Margins]) -> bytes:
    """Raises ValueError for one that makes no sense."""
    reader = BitReader(rpu.rstrip(b"\0"))
    if not _skip_to_the_blocks(reader):
        return rpu
    head, groups = reader.bits[: reader.position], [_blocks(reader)]
    if len(reader.bits) - reader.position > _ENDING_BITS + 8:  # version 4 adds a second group
        groups.append(_blocks(reader))
    stated = next((bits for level, bits in groups[0] if level == _ACTIVE_AREA), "0" * 56)
    old = Margins(
        *(int(stated[place : place + _MARGIN_BITS], 2) for place in range(0, 52, _MARGIN_BITS))
    )
    if (new := change(old)) == old:
        return rpu
    area = aligned("".join(f"{min(side, 8191):0{_MARGIN_BITS}b}" for side in new))
    others = [block for block in groups[0] if block[0] != _ACTIVE_AREA]
    groups[0] = sorted([*others, (_ACTIVE_AREA, area)], key=lambda block: block[0])
    for blocks in groups:
        head += golomb_bits(len(blocks))
        head = aligned(head) if blocks else head
        head += "".join(f"{golomb_bits(len(bits) // 8)}{level:08b}{bits}" for level, bits in blocks)
    body = bytes_of(head)
    return body + mpeg_crc(body[1:]).to_bytes(4) + b"\x80"


def _blocks(reader: BitReader) -> list[Block]:
    blocks = []
    if count := reader.golomb():
        reader.align()
    for _ in range(count):
        length = reader.golomb()
        blocks.append((reader.number(8), reader.take(8 * length)))
    return blocks


def _skip_to_the_blocks(reader: BitReader) -> bool:
    """False where there is no display metadata, of which they are a part."""
    reader.take(8 + 6 + 11 + 4 + 4)  # a prefix, the type, the format, the profile and the level
    if not reader.number(1):
        raise ValueError("it has no sequence header")
    reader.take(1)
    is_fixed_point = reader.number(2) == 0
    fraction_bits = reader.golomb() if is_fixed_point else 32
    reader.take(3)
    depth, _, _ = 8 + reader.golomb(), reader.golomb(), reader.golomb()
    _, is_compressed, _, has_no_residual = (reader.number(count) for count in (1, 3, 1, 1))
    if not has_no_residual:
        raise ValueError("it needs a second layer")
    has_display_metadata, reuses_curves = reader.number(1), reader.number(1)
    reader.golomb()  # the curves' number
    if not reuses_curves:
        _skip_curves(reader, depth, is_fixed_point, fraction_bits)
    if has_display_metadata:
        for _ in range(3):  # two numbers, and whether a scene starts
            reader.golomb()
        reader.take(0 if is_compressed else _FIXED_DISPLAY_BITS)
    return bool(has_display_metadata)


def _skip_curves(reader: BitReader, depth: int, is_fixed_point: bool, fraction_bits: int) -> None:
    reader.golomb(), reader.golomb()  # the colour space, and the chroma format
    pieces = 0
    for _ in range(3):
        count = reader.golomb() + 1
        reader.take((count + 1) * depth)  # the points between them
        pieces += count
    reader.golomb(), reader.golomb()  # partitions across and down
    for _ in range(pieces):
        if reader.golomb():  # a function of all three components
            coefficients = 1 + 7 * (reader.number(2) + 1)
        else:
            coefficients = reader.golomb() + 2
            if coefficients == 2 and reader.number(1):
                raise ValueError("it interpolates its curves")
        for _ in range(coefficients):
            if is_fixed_point:
                reader.golomb()
            reader.take(fraction_bits)
