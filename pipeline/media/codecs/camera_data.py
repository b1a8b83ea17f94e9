"""The date, model and timecode that DV and AVCHD cameras write inside the video stream."""

from datetime import datetime, timedelta
from typing import NamedTuple

from .nal_units import unescaped

_AVCHD_MARK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_TIMECODE, _AVCHD_DATE, _AVCHD_TIME, _AVCHD_MAKE = 0x13, 0x18, 0x19, 0xE0
_AVCHD_MODEL = (0xE4, 0xE5, 0xE6)
_MAKES = {0x0103: "Panasonic", 0x0108: "Sony", 0x1011: "Canon", 0x1104: "JVC"}
_DV_DATE, _DV_TIME = 0x62, 0x63
_DV_SETTINGS = range(0x70, 0x80)
_DV_BLOCK, _DV_SEQUENCE = 80, 12_000  # bytes


class CameraData(NamedTuple):
    """What a camera wrote inside the video stream."""

    tags: dict[str, str]
    has_more: bool = False  # such as each frame's exposure, focus and place


def read_camera_data(codec: str, packet: bytes) -> CameraData:
    """From the first frame."""
    if codec == "dvvideo":
        return _from_dv(packet)
    if codec == "h264" and _AVCHD_MARK in packet:
        return _from_avchd(unescaped(packet.partition(_AVCHD_MARK)[2][:2000]))
    return CameraData({})


def _from_avchd(content: bytes) -> CameraData:
    packs = _packs(content[1:], int.from_bytes(content[:1]))
    tags = _timecode(packs.pop(_TIMECODE, None))
    date, time = packs.pop(_AVCHD_DATE, None), packs.pop(_AVCHD_TIME, None)
    if date and time:
        zone, century, year, month = date
        half_hours = (zone & 0x1F) * (-1 if zone & 0x20 else 1) if zone != 0xFF else 0
        numbers = [100 * _decimal(century) + _decimal(year), *map(_decimal, (month, *time))]
        tags |= _creation_time(numbers, timedelta(minutes=30 * half_hours))
    if make := _MAKES.get(int.from_bytes(packs.pop(_AVCHD_MAKE, b"")[:2])):
        tags["make"] = make
    model = b"".join(packs.pop(number, b"") for number in _AVCHD_MODEL).strip(b"\0\xff ")
    if model:
        tags["model"] = model.decode("ascii", "replace")
    return CameraData(tags, has_more=bool(packs))


def _from_dv(frame: bytes) -> CameraData:
    packs: dict[int, bytes] = {}
    for start in range(0, len(frame) - _DV_SEQUENCE + 1, _DV_SEQUENCE):
        blocks = [frame[start + number * _DV_BLOCK + 3 :][:77] for number in range(6)]
        for subcode in blocks[1:3]:
            for place in range(3, 48, 8):
                packs = _packs(subcode[place:], 1) | packs
        for auxiliary in blocks[3:]:
            packs = _packs(auxiliary, 15) | packs
    tags = _timecode(packs.get(_TIMECODE))
    if _DV_DATE in packs and _DV_TIME in packs:
        (_, day, month, year), (_, second, minute, hour) = packs[_DV_DATE], packs[_DV_TIME]
        digits = [month & 0x1F, day & 0x3F, hour & 0x3F, minute & 0x7F, second & 0x7F]
        numbers = [_decimal(year) + (2000 if year < 0x70 else 1900), *map(_decimal, digits)]
        if numbers[0] != 1970:  # which is what FFmpeg writes for no date
            tags |= _creation_time(numbers, timedelta())
    return CameraData(tags, has_more=any(number in packs for number in _DV_SETTINGS))


def _packs(content: bytes, count: int) -> dict[int, bytes]:
    """Each is a number and four bytes, which are all ones where there is nothing to say."""
    packs = [content[place : place + 5] for place in range(0, 5 * count, 5)]
    return {pack[0]: pack[1:] for pack in packs if len(pack) == 5 and pack[1:] != b"\xff" * 4}


def _decimal(byte: int) -> int:
    return 10 * (byte >> 4) + (byte & 15)


def _timecode(pack: bytes | None) -> dict[str, str]:
    if pack is None:
        return {}
    frames, seconds, minutes, hours = pack
    text = f"{hours & 0x3F:02x}:{minutes & 0x7F:02x}:{seconds & 0x7F:02x}:{frames & 0x3F:02x}"
    if not text.replace(":", "").isdecimal() or text == "00:00:00:00":
        return {}
    return {"timecode": f"{text[:8]};{text[9:]}" if frames & 0x40 else text}


def _creation_time(numbers: list[int], zone: timedelta) -> dict[str, str]:
    year, month, day, hour, minute, second = numbers
    try:
        moment = datetime(year, month, day, hour, minute, second) - zone
    except (ValueError, OverflowError):  # the camera's clock was never set
        return {}
    return {"creation_time": f"{moment:%Y-%m-%dT%H:%M:%S}.000000Z"}
