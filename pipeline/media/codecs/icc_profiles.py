"""Puts an ICC profile into an encoded image, since PyAV can't put one on a new frame."""

import struct
import zlib

from ...picture.formats import PixelFormat

IMAGES_WITH_PROFILES = ("png", "mjpeg")
_PNG_HEADER_BYTES = 33  # the signature, and the chunk that must come first
_JPEG_MARK = b"ICC_PROFILE\0"
_JPEG_PIECE_BYTES = 65519


def fits(profile: bytes | None, form: PixelFormat) -> bool:
    return bool(profile and profile[16:20] == (b"RGB " if form.has_colour else b"GRAY"))


def with_profile(image: bytes, codec: str, profile: bytes) -> bytes:
    """The encoder has written it already, if the frame is still the decoder's own."""
    if codec == "png":
        chunk = b"iCCPicc\0\0" + zlib.compress(profile)
        added = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        place, is_there = _PNG_HEADER_BYTES, b"iCCP" in image.partition(b"IDAT")[0]
    else:
        starts = range(0, len(profile), _JPEG_PIECE_BYTES)
        pieces = [
            _JPEG_MARK + bytes([number, len(starts)]) + profile[start:][:_JPEG_PIECE_BYTES]
            for number, start in enumerate(starts, 1)
        ]
        added = b"".join(b"\xff\xe2" + (len(piece) + 2).to_bytes(2) + piece for piece in pieces)
        has_jfif = image[2:4] == b"\xff\xe0"  # which must come first
        place, is_there = 4 + int.from_bytes(image[4:6]) if has_jfif else 2, _JPEG_MARK in image
    return image if is_there else image[:place] + added + image[place:]
