"""Moves a DVD's subtitle. Its bitmap often fills the screen with a transparent margin, which has to
go before the text can move inside a smaller canvas."""

import itertools
import struct
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from .bits import BitReader, bytes_of

_CONTRAST, _AREA, _FIELDS, _END = 4, 5, 6, 0xFF
_ARGUMENT_BYTES = {0: 0, 1: 0, 2: 0, 3: 2, _CONTRAST: 2, _AREA: 6, _FIELDS: 4}
_LONGEST_RUN = 255


def moved_dvd_subtitle(
    packet: bytearray, shift_for: Callable[[tuple[int, int, int, int]], tuple[int, int]]
) -> bytes:
    """`shift_for` gets the x, y, width and height of what is seen. Raises ValueError, IndexError or
    struct.error for a packet that makes no sense."""
    control = int.from_bytes(packet[2:4])
    links, commands = _control_sequences(packet, control)
    [area], [fields] = commands[_AREA], commands[_FIELDS]
    left, right, top, bottom = map(BitReader(bytes(packet[area : area + 6])).number, [12] * 4)
    bitmap = np.zeros((bottom - top + 1, right - left + 1), np.uint8)
    for parity, start in enumerate(struct.unpack_from(">HH", packet, fields)):
        _decode(BitReader(bytes(packet[start:control])), bitmap[parity::2])

    contrasts = [int.from_bytes(packet[place : place + 2]) for place in commands[_CONTRAST]]
    is_seen = np.array([any(each >> 4 * colour & 15 for each in contrasts) for colour in range(4)])
    rows, columns = np.nonzero(is_seen[bitmap])
    # FFmpeg skips a bitmap of fewer than two rows.
    bitmap = bitmap[
        rows.min() : max(rows.max(), rows.min() + 1) + 1, columns.min() : columns.max() + 1
    ]
    (height, width), left, top = bitmap.shape, left + int(columns.min()), top + int(rows.min())
    across, down = shift_for((left, top, width, height))
    corners = left + across, left + across + width - 1, top + down, top + down + height - 1

    first, second = (b"".join(map(_encoded, bitmap[parity::2])) for parity in (0, 1))
    growth = 4 + len(first) + len(second) - control
    packet[area : area + 6] = bytes_of("".join(f"{corner:012b}" for corner in corners))
    struct.pack_into(">HH", packet, fields, 4, 4 + len(first))
    for link in links:
        struct.pack_into(">H", packet, link, int.from_bytes(packet[link : link + 2]) + growth)
    head = struct.pack(">HH", len(packet) + growth, control + growth)
    return head + first + second + packet[control:]


def _control_sequences(packet: bytearray, start: int) -> tuple[list[int], dict[int, list[int]]]:
    """Where each has the next one's address, and where each kind of command has its arguments."""
    links: list[int] = []
    commands: dict[int, list[int]] = {kind: [] for kind in _ARGUMENT_BYTES}
    while start + 2 not in links:  # the last points at itself
        links.append(start + 2)
        place = start + 4
        while (kind := packet[place]) != _END:
            if kind not in commands:
                raise ValueError("an unknown command")
            commands[kind].append(place + 1)
            place += 1 + _ARGUMENT_BYTES[kind]
        start = int.from_bytes(packet[start + 2 : start + 4])
    return links, commands


def _decode(bits: BitReader, field: NDArray[np.uint8]) -> None:
    """A run is its length and two bits of colour, in one to four nibbles."""
    for row in field:
        column = 0
        while column < len(row):
            code = 0
            for least in (4, 16, 64, 0):
                if (code := code << 4 | bits.number(4)) >= least:
                    break
            length = code >> 2 or len(row)
            row[column : column + length] = code & 3
            column += length
        bits.align()


def _encoded(row: NDArray[np.uint8]) -> bytes:
    def codes() -> Iterator[str]:
        for colour, run in itertools.groupby(row.tolist()):
            for rest in range(len([*run]), 0, -_LONGEST_RUN):
                length = min(rest, _LONGEST_RUN)
                yield f"{length << 2 | colour:0{4 * ((length.bit_length() + 1) // 2)}b}"

    return bytes_of("".join(codes()))
