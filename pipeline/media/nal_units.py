"""The units that an H.264 or HEVC packet is made of."""

import re

_START_CODE = b"\x00\x00\x01"
_PLACE_OF_LENGTH_SIZE = {"h264": 4, "hevc": 21}  # in the header that MP4 and Matroska keep


class NalReader:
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
