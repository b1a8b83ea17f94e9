"""The units that an H.264 or HEVC packet is made of."""

import io
import re

_START_CODE = b"\x00\x00\x01"
_PARAMETER_SETS = {"h264": (7, 8), "hevc": (32, 33, 34)}
_PLACE_OF_LENGTH_SIZE = {"h264": 4, "hevc": 21}  # in the header that MP4 and Matroska keep


class NalReader:
    """Splits H.264 and HEVC packets into NAL units."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._is_hevc = codec == "hevc"
        header, place = extradata or b"", _PLACE_OF_LENGTH_SIZE[codec]
        has_lengths = len(header) > place and not header.startswith(
            (_START_CODE, b"\0" + _START_CODE)
        )
        self.length_size = (header[place] & 3) + 1 if has_lengths else 0

    def units(self, packet: bytes) -> list[bytes]:
        """Empty if the packet isn't made of whole units."""
        if not self.length_size:
            return [
                unit for piece in packet.split(_START_CODE)[1:] if (unit := piece.rstrip(b"\0"))
            ]
        units, position = [], 0
        while position < len(packet):
            start = position + self.length_size
            position = start + int.from_bytes(packet[position:start])
            if position > len(packet):
                return []
            units.append(packet[start:position])
        return [unit for unit in units if unit]

    def kind(self, unit: bytes) -> int:
        return unit[0] >> 1 & 63 if self._is_hevc else unit[0] & 31

    def is_slice(self, unit: bytes) -> bool:
        """Whether it holds a part of the picture."""
        return self.kind(unit) < 32 if self._is_hevc else self.kind(unit) <= 5


def unescaped(payload: bytes) -> bytes:
    """Without the bytes that keep a start code from appearing inside a unit."""
    return payload.replace(b"\0\0\3", b"\0\0")


def escaped(payload: bytes) -> bytes:
    return re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", payload)


def header_units(codec: str, extradata: bytes) -> list[bytes]:
    """The units in a track's header, whether that has start codes or is MP4's record."""
    reader = NalReader(codec, extradata)
    if not reader.length_size:
        return reader.units(extradata)
    record, units = io.BytesIO(extradata[22 if codec == "hevc" else 5 :]), []

    def number(size: int) -> int:
        return int.from_bytes(record.read(size))

    for group in range(number(1) if codec == "hevc" else 2):
        count = number(3) & 0xFFFF if codec == "hevc" else number(1) & (255 if group else 31)
        units += [record.read(number(2)) for _ in range(count)]
    return [unit for unit in units if unit]


def parameter_sets(codec: str, extradata: bytes | None) -> bytes:
    """What a decoder needs of a track's header. x265 also puts its version and options there."""
    if codec not in _PARAMETER_SETS:
        return extradata or b""
    reader, units = NalReader(codec, extradata), header_units(codec, extradata or b"")
    return b"".join(unit for unit in units if reader.kind(unit) in _PARAMETER_SETS[codec])
